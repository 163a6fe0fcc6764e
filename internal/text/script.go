package text

import "strings"

// ScriptCommands returns the words of each simple command in a shell script, in the order written. It leaves out comments, redirections and
// here-documents, keeps keywords as words, and expands nothing. The parsing is approximate, since it only serves to guess whether a script
// starts a database server, and with which arguments.
func ScriptCommands(script string) (commands [][]string) {
	var (
		command    []string
		redirected bool   // the next word is the target of a redirection
		hereDocEnd string // the delimiter of a here-document that starts on the next line
	)
	for rest := script + "\n"; rest != ""; {
		switch c := rest[0]; {
		case c == '#':
			rest = rest[strings.IndexByte(rest, '\n'):]
		case c == ' ', c == '\t', c == '\r':
			rest = rest[1:]
		case strings.HasPrefix(rest, "\\\n"):
			rest = rest[2:]
		case strings.HasPrefix(rest, "<<") && !strings.HasPrefix(rest, "<<<"):
			hereDocEnd, rest = cutWord(strings.TrimLeft(rest[2:], "- "))
		case isRedirection(rest):
			redirected, rest = true, strings.TrimLeft(strings.TrimLeft(rest, "0123456789"), "<>&")
		case strings.IndexByte(commandSeparators, c) >= 0:
			if command != nil {
				commands = append(commands, command)
			}
			command, redirected, rest = nil, false, rest[1:]
			if c == '\n' && hereDocEnd != "" {
				rest, hereDocEnd = skipHereDoc(rest, hereDocEnd), ""
			}
		default:
			var word string
			if word, rest = cutWord(rest); !redirected {
				command = append(command, word)
			}
			redirected = false
		}
	}
	return commands
}

const commandSeparators = "\n;&|()"

// skipHereDoc returns the text after the line that has the delimiter.
func skipHereDoc(text, delimiter string) string {
	for text != "" {
		var line string
		if line, text, _ = strings.Cut(text, "\n"); strings.TrimSpace(line) == delimiter {
			break
		}
	}
	return text
}

func isRedirection(text string) bool {
	text = strings.TrimPrefix(strings.TrimLeft(text, "0123456789"), "&")
	return strings.HasPrefix(text, ">") || strings.HasPrefix(text, "<")
}

// cutWord returns the first word of text without its quotes, and the text after that word. A $(...) is kept whole.
func cutWord(text string) (string, string) {
	var (
		word  []byte
		quote byte
		depth int // of the parentheses in a $(...)
	)
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case c == '\\' && quote != '\'' && i+1 < len(text):
			if i++; text[i] != '\n' {
				word = append(word, text[i])
			}
			continue
		case c == '(' && quote != '\'' && (depth > 0 || i > 0 && text[i-1] == '$'):
			depth++
		case depth > 0:
			if c == ')' {
				depth--
			}
		case quote != 0 && c == quote:
			quote = 0
			continue
		case quote != 0:
		case c == '\'', c == '"':
			quote = c
			continue
		case c == '`':
			quote = c
		case strings.IndexByte(commandSeparators+" \t\r<>", c) >= 0:
			return string(word), text[i:]
		}
		word = append(word, text[i])
	}
	return string(word), ""
}
