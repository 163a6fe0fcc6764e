package text

import (
	"errors"
	"slices"
	"strings"
)

// SplitWords separates words by the quoting rules of a POSIX shell and expands
// nothing. It agrees with Python's shlex.split, which supervisord uses.
func SplitWords(line string) ([]string, error) {
	words, _, err := scanWords(line)
	return words, err
}

// ParseCommand returns the arguments that run line. A shell is used only when the
// line needs one, so that plain commands work in an image without a shell.
func ParseCommand(line string) ([]string, error) {
	words, shellSyntax, err := scanWords(line)
	switch {
	case err != nil:
		return nil, err
	case len(words) == 0 || words[0] == "":
		return nil, errors.New("the command is empty")
	case shellSyntax || strings.Contains(words[0], "=") || slices.Contains(shellBuiltins, words[0]):
		return []string{"/bin/sh", "-c", line}, nil
	}
	return words, nil
}

// JoinWords returns a line that SplitWords and ParseCommand turn back into these words.
func JoinWords(words []string) string {
	quoted := make([]string, len(words))
	for i, word := range words {
		quoted[i] = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
	}
	return strings.Join(quoted, " ")
}

// shellBuiltins are the commands that need a shell, because an image may have no executable of that name.
var shellBuiltins = []string{":", ".", "!", "cd", "command", "eval", "exec", "exit", "kill"}

// scanWords splits a line into words, and reports whether it has syntax that only a shell can run, such as a pipe or a variable.
func scanWords(line string) (words []string, shellSyntax bool, err error) {
	var (
		word   []byte
		inWord bool
		quote  byte
	)
	for i := 0; i < len(line); i++ {
		c := line[i]
		switch {
		case quote != 0 && c == quote:
			quote = 0
		case quote == '\'':
			word = append(word, c)
		case c == '\\':
			i++
			if i == len(line) {
				return nil, false, errors.New("it ends with a backslash that escapes nothing")
			}
			if quote == '"' && line[i] != '"' && line[i] != '\\' {
				word = append(word, c)
			}
			word, inWord = append(word, line[i]), true
		case quote == '"':
			shellSyntax = shellSyntax || c == '$' || c == '`'
			word = append(word, c)
		case c == '\'' || c == '"':
			quote, inWord = c, true
		case strings.IndexByte(" \t\r\n", c) >= 0:
			shellSyntax = shellSyntax || c == '\n'
			if inWord {
				words, word, inWord = append(words, string(word)), nil, false
			}
		default:
			shellSyntax = shellSyntax || strings.IndexByte("|&;<>()$`*?~#", c) >= 0
			word, inWord = append(word, c), true
		}
	}
	if quote != 0 {
		return nil, false, errors.New("a " + string(quote) + " quote is not closed")
	}
	if inWord {
		words = append(words, string(word))
	}
	return words, shellSyntax, nil
}
