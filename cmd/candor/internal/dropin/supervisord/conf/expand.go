package conf

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"unicode/utf8"
)

const maxWidth = 1000

// binding is what a name in %(name)s stands for.
type binding struct {
	text     string
	isNumber bool
}

var errFormat = errors.New("has a stray %; write %% for a percent sign, %(name)s for text or %(name)d for a number")

// expand is Python's % operator with a dictionary, for text and decimal numbers.
func expand(text string, lookup func(name string) (binding, bool)) (string, error) {
	var out strings.Builder
	for {
		plain, rest, found := strings.Cut(text, "%")
		out.WriteString(plain)
		if out.Len() > maxFileSize {
			return "", errors.New("expands to more than 1 MiB; shorten it")
		}
		if !found {
			return out.String(), nil
		}
		text, found = strings.CutPrefix(rest, "%")
		if found {
			out.WriteByte('%')
			continue
		}
		name, rest, found := strings.Cut(rest, ")")
		name, opened := strings.CutPrefix(name, "(")
		if !found || !opened {
			return "", errFormat
		}
		value, known := lookup(name)
		if variable, ok := strings.CutPrefix(name, "ENV_"); !known && ok && isIdentifier(variable) {
			return "", fmt.Errorf("needs the environment variable %s, which is not set", variable)
		}
		if !known {
			return "", errors.New("has an unknown %(name); there are here, host_node_name and ENV_X, " +
				"and for a process program_name, group_name, process_num and numprocs")
		}
		formatted, rest, err := format(value, rest)
		if err != nil {
			return "", err
		}
		out.WriteString(formatted)
		text = rest
	}
}

// format applies the flags, width, precision and conversion at the start of spec.
func format(value binding, spec string) (text, rest string, err error) {
	span := func(set string) string {
		start := spec
		spec = strings.TrimLeft(spec, set)
		return start[:len(start)-len(spec)]
	}
	// Atoi gives 0 for no digits and the largest int for too many.
	number := func() int { n, _ := strconv.Atoi(span("0123456789")); return n }
	flags, width, precision := span("-+ #0"), number(), -1
	if strings.HasPrefix(spec, ".") {
		spec = spec[1:]
		precision = number()
	}
	if max(width, precision) > maxWidth {
		return "", "", fmt.Errorf("has a %% width over %d; use a smaller one", maxWidth)
	}
	has := func(flag string) bool { return strings.Contains(flags, flag) }
	pad := func(with string, n int) string { return strings.Repeat(with, max(n, 0)) }
	text = value.text
	switch {
	case strings.HasPrefix(spec, "s"):
		if precision >= 0 {
			text = fmt.Sprintf("%.*s", precision, text)
		}
	case value.isNumber && spec != "" && strings.Contains("diu", spec[:1]):
		digits, negative := strings.CutPrefix(text, "-")
		sign := ""
		switch {
		case negative:
			sign = "-"
		case has("+"):
			sign = "+"
		case has(" "):
			sign = " "
		}
		if has("0") && !has("-") {
			precision = max(precision, width-len(sign))
		}
		text = sign + pad("0", precision-len(digits)) + digits
	default:
		return "", "", errFormat
	}
	spaces := pad(" ", width-utf8.RuneCountInString(text))
	if has("-") {
		return text + spaces, spec[1:], nil
	}
	return spaces + text, spec[1:], nil
}

// isIdentifier reports whether text can be shown as a name. Anything else may be part of a secret.
func isIdentifier(text string) bool {
	return len(text) <= 64 && strings.Trim(text, alphanumeric+"._-") == ""
}

const alphanumeric = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"
