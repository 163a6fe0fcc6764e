package conf

import (
	"errors"
	"strings"
	"unicode/utf8"
)

var errPairs = errors.New(`must look like A="x",B=y; quote every value that is empty or has more than letters, digits and _/.+-(): in it`)

// parseEnvironment reads A="x",B=y. supervisord takes any token for the comma,
// so that A=x! silently loses its "!"; lossy reports that.
func parseEnvironment(text string) (pairs map[string]string, lossy bool, err error) {
	tokens, err := environmentTokens(text)
	if err != nil {
		return nil, false, err
	}
	pairs = map[string]string{}
	for ; len(tokens) > 0; tokens = tokens[min(4, len(tokens)):] {
		if len(tokens) < 3 || tokens[1] != "=" {
			return nil, false, errPairs
		}
		pairs[tokens[0]] = strings.Trim(tokens[2], `'"`)
		lossy = lossy || len(tokens) > 3 && tokens[3] != ","
	}
	return pairs, lossy, nil
}

// environmentTokens follows Python's shlex outside POSIX mode: there are no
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
