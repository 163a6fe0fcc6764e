package config

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/candor-init/candor/internal/model"
	"github.com/candor-init/candor/internal/text"
)

// setTyped is Set for a value that a person typed: in a flag, a variable or a YAML
// file. It gives the value its clean form, and notes what looks like a slip. The
// values that a drop-in mode makes of its tool's options never come this way.
func (l Layer) setTyped(s *Setting, typed, where string) {
	typed = strings.TrimSpace(typed)
	value := s.Clean(typed)
	if value == "" {
		return // an empty value is unset
	}
	doubts := s.doubts(typed, value)
	earlier, repeated := l[s.Name]
	if repeated && s.Kind == List {
		doubts = append(doubts, "is given twice, and only the last one counts; write one list, with commas")
	}
	l.Set(s.Name, value, where)
	given := l[s.Name]
	if s.Repeatable {
		given.warnings = earlier.warnings
	}
	for _, doubt := range doubts {
		given.warnings = append(given.warnings, fmt.Sprintf("%s %s (%s) %s", s.Name, text.Line(s.shown(value), 200), where, doubt))
	}
	l[s.Name] = given
}

// Clean returns the one form of a value that people write in several ways.
func (s *Setting) Clean(value string) string {
	value = strings.TrimSpace(value)
	if s.Kind != Command { // there, quotes have a meaning
		value = unquote(value)
	}
	switch {
	case s.canBeOff() && IsOff(value):
		return model.Off
	case s.Kind == Address:
		return cleanAddress(value)
	case s.Kind == List:
		return cleanList(value)
	case s.Kind == Check:
		return cleanCheck(value)
	case s.Kind == Command && IsOff(unquote(value)) && value != "false": // which is also a command
		return "none"
	case s.Kind == Command:
		return cleanCommand(value)
	}
	return value
}

// IsOff reports whether a word switches something off.
func IsOff(word string) bool { return isOneOf(word, "off", "none", "false", "no", "disabled") }

// Items returns the items of a list as it was typed, for a variable that is not a setting.
func Items(list string) []string {
	return strings.FieldsFunc(cleanList(unquote(strings.TrimSpace(list))), func(r rune) bool { return r == ',' || r <= ' ' })
}

// cleanAddress also takes a port alone, Docker's 9770/tcp, and the *:9770 of Postgres and supervisord.
func cleanAddress(value string) string {
	port := strings.TrimSuffix(strings.TrimPrefix(value, "*:"), "/tcp")
	if port != "" && strings.Trim(port, "0123456789") == "" {
		return ":" + port
	}
	return value
}

// cleanCommand also takes the exec form of a Dockerfile, ["nodetool", "drain"], and the test of a health check in Compose.
func cleanCommand(line string) string {
	var list []string
	switch {
	case !strings.HasPrefix(line, "[") || json.Unmarshal([]byte(line), &list) != nil || len(list) == 0:
		return line
	case list[0] == "CMD-SHELL":
		return strings.Join(list[1:], " ")
	case list[0] == "CMD":
		return text.JoinWords(list[1:])
	}
	return text.JoinWords(list)
}

// canBeOff is true of the settings that name one place. Off undoes what a weaker source, such as the image's ENV, has set.
func (s *Setting) canBeOff() bool { return (s.Kind == Path || s.Kind == Address) && !s.Repeatable }

func isOneOf(value string, words ...string) bool {
	return slices.ContainsFunc(words, func(word string) bool { return strings.EqualFold(word, value) })
}

// unquote drops one pair of quotes around a whole value. An env file, Compose's list
// of variables and an exec-form ENTRYPOINT all keep the quotes that a shell would take.
func unquote(value string) string {
	for _, pair := range [...][2]string{{`"`, `"`}, {`'`, `'`}, {"“", "”"}, {"‘", "’"}} {
		rest, opens := strings.CutPrefix(value, pair[0])
		inside, closes := strings.CutSuffix(rest, pair[1])
		if opens && closes && !strings.Contains(inside, pair[1]) {
			return strings.TrimSpace(inside)
		}
	}
	return value
}

// cleanList also takes [0, 143] as a template prints it, 0 143 as systemd writes it, and a comma at the end.
func cleanList(value string) string {
	inside := value
	if strings.HasPrefix(value, "[") && strings.HasSuffix(value, "]") {
		inside = value[1 : len(value)-1]
	}
	items := strings.Split(inside, ",")
	if len(items) == 1 && !strings.Contains(inside, " =") && !strings.Contains(inside, "= ") {
		items = strings.Fields(inside)
	}
	for i, item := range items {
		items[i] = unquote(strings.TrimSpace(item))
	}
	return strings.Join(slices.DeleteFunc(items, func(item string) bool { return item == "" }), ",")
}

// fold makes OnFailure, on_failure and on-failure one word.
func fold(word string) string {
	return strings.Map(func(r rune) rune {
		if r == '-' || r == '_' || r == ' ' {
			return -1
		}
		return r
	}, strings.ToLower(word))
}
