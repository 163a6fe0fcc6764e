package conf

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
)

// maxWidth limits the width and the precision in a conversion such as %(process_num)03d.
const maxWidth = 1000

// binding is what a name in %(name)s stands for.
type binding struct {
	text     string
	isNumber bool
}

var errFormat = errors.New("has a stray %; write %% for a percent sign, %(name)s for text or %(name)d for a number")

// expand formats text as Python's % operator does with a dictionary. It supports the conversions s, d, i and u.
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
		formatted, rest, err := applyConversion(value, rest)
		if err != nil {
			return "", err
		}
		out.WriteString(formatted)
		text = rest
	}
}

// applyConversion formats value by the start of spec, such as the 03d of %(process_num)03d, and returns the rest of spec.
func applyConversion(value binding, spec string) (text, rest string, err error) {
	consume := func(set string) string {
		start := spec
		spec = strings.TrimLeft(spec, set)
		return start[:len(start)-len(spec)]
	}
	// Atoi gives 0 for no digits and the largest int for too many.
	number := func() int { n, _ := strconv.Atoi(consume("0123456789")); return n }
	flags, width, precision := consume("-+ #0"), number(), -1
	if strings.HasPrefix(spec, ".") {
		spec = spec[1:]
		precision = number()
	}
	if max(width, precision) > maxWidth {
		return "", "", fmt.Errorf("has a %% width over %d; use a smaller one", maxWidth)
	}
	has := func(flag string) bool { return strings.Contains(flags, flag) }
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
		text = sign + strings.Repeat("0", max(precision-len(digits), 0)) + digits
	default:
		return "", "", errFormat
	}
	if has("-") {
		width = -width // A negative width pads on the right.
	}
	return fmt.Sprintf("%*s", width, text), spec[1:], nil
}

// isIdentifier reports whether text looks like the name of a key or variable, and so is safe to quote in an error message. Other
// text may be a piece of a mistyped value, such as a password.
func isIdentifier(text string) bool {
	return len(text) <= 64 && strings.Trim(text, alphanumeric+"._-") == ""
}

const alphanumeric = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"
