package text

import (
	"errors"
	"slices"
	"strings"
)

// SplitWords separates words by the quoting rules of a POSIX shell and expands
// nothing. It agrees with Python's shlex.split, which supervisord uses.
func SplitWords(line string) ([]string, error) {
	list, _, err := scan(line)
	return list, err
}

// ParseCommand returns the arguments that run line. A shell is used only when the
// line needs one, so that plain commands work in an image without a shell.
func ParseCommand(line string) ([]string, error) {
	list, shellSyntax, err := scan(line)
	switch {
	case err != nil:
		return nil, err
	case len(list) == 0 || list[0] == "":
		return nil, errors.New("the command is empty")
	case shellSyntax || strings.Contains(list[0], "=") || slices.Contains(builtins, list[0]):
		return []string{"/bin/sh", "-c", line}, nil
	}
	return list, nil
}

// JoinWords returns a line that Split and Command turn back into these words.
func JoinWords(list []string) string {
	quoted := make([]string, len(list))
	for i, word := range list {
		quoted[i] = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
	}
	return strings.Join(quoted, " ")
}

var builtins = []string{":", ".", "!", "cd", "command", "eval", "exec", "exit", "kill"}

func scan(line string) (list []string, shellSyntax bool, err error) {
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
				list, word, inWord = append(list, string(word)), nil, false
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
		list = append(list, string(word))
	}
	return list, shellSyntax, nil
}

// OLD PACKAGE COMMENT, to be folded in:
// Package words turns a command line held in one string into arguments.
