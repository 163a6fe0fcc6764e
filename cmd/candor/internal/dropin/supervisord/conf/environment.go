package conf

import (
	"errors"
	"maps"
	"slices"
	"strings"
	"unicode/utf8"
)

// Environment returns, sorted, each NAME=VALUE that p gets on top of the variables that it inherits from candor.
func (c *Config) Environment(p Process) []string {
	all := map[string]string{"SUPERVISOR_ENABLED": "1", "SUPERVISOR_PROCESS_NAME": p.Name, "SUPERVISOR_GROUP_NAME": p.Group}
	if p.ServerURL != "" {
		all["SUPERVISOR_SERVER_URL"] = p.ServerURL
	}
	if c.locale != "" {
		all["LC_CTYPE"] = c.locale
	}
	maps.Copy(all, c.Daemon.Environment)
	maps.Copy(all, p.Environment)
	var list []string
	for name, value := range all {
		list = append(list, name+"="+value)
	}
	slices.Sort(list)
	return list
}

func (s *sectionReader) parseEnvironment(text string) (map[string]string, error) {
	pairs, droppedToken, err := parseEnvironment(text)
	if droppedToken {
		s.warn("environment", "has something other than a comma after a value, which is dropped; quote the value")
	}
	return pairs, err
}

var errEnvironmentSyntax = errors.New(`must look like A="x",B=y; ` +
	"quote every value that is empty or has more than letters, digits and _/.+-(): in it")

// parseEnvironment parses A="x",B=y. supervisord accepts any token in place of the comma,
// so A=x! silently loses its "!". droppedToken reports that this happened.
func parseEnvironment(text string) (pairs map[string]string, droppedToken bool, err error) {
	tokens, err := environmentTokens(text)
	if err != nil {
		return nil, false, err
	}
	pairs = map[string]string{}
	for ; len(tokens) > 0; tokens = tokens[min(4, len(tokens)):] {
		if len(tokens) < 3 || tokens[1] != "=" {
			return nil, false, errEnvironmentSyntax
		}
		pairs[tokens[0]] = strings.Trim(tokens[2], `'"`)
		droppedToken = droppedToken || len(tokens) > 3 && tokens[3] != ","
	}
	return pairs, droppedToken, nil
}

// environmentTokens splits text as Python's shlex does outside POSIX mode: there are no
// escapes, and a quote is special only at the start of a token.
func environmentTokens(text string) ([]string, error) {
	var (
		tokens []string
		word   []byte
	)
	endWord := func() {
		if len(word) > 0 {
			tokens, word = append(tokens, string(word)), word[:0]
		}
	}
	for text != "" {
		c, size := text[0], 1
		isQuote := c == '"' || c == '\''
		switch {
		case c == '#':
			_, text, _ = strings.Cut(text, "\n")
			continue
		case isQuote && len(word) == 0:
			size = strings.IndexByte(text[1:], c) + 2
			if size == 1 {
				return nil, errors.New("has a quote that is not closed; note that ; or # after a space starts a comment, even inside quotes")
			}
			tokens = append(tokens, text[:size])
		case isQuote || strings.IndexByte(alphanumeric+"_/.+-():", c) >= 0:
			word = append(word, c)
		case strings.IndexByte(" \t\r\n", c) >= 0:
			endWord()
		default:
			endWord()
			_, size = utf8.DecodeRuneInString(text)
			tokens = append(tokens, text[:size])
		}
		text = text[size:]
	}
	endWord()
	return tokens, nil
}
