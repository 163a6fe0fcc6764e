package config

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/candor-init/candor/internal/database"
	"github.com/candor-init/candor/internal/model"
	"github.com/candor-init/candor/internal/text"
)

// This file normalises the values of settings. For example, the addresses 9770, 9770/tcp and *:9770 all become :9770.

// Clean returns the canonical spelling of a value for this setting.
func (s *Setting) Clean(value string) string {
	value = strings.TrimSpace(value)
	if s.Kind != Command { // In a command line, quotes have a meaning.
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
	case s.Kind == Command && IsOff(unquote(value)) && value != "false": // A bare false is the command /bin/false.
		return "none"
	case s.Kind == Command:
		return cleanCommand(value)
	}
	return value
}

func IsOff(word string) bool { return isOneOf(word, "off", "none", "false", "no", "disabled") }

// SplitList splits a list at commas and spaces. It is for environment variables that do not go through Clean, such as CANDOR_MAIN.
func SplitList(list string) []string {
	return strings.FieldsFunc(cleanList(trimAndUnquote(list)), func(r rune) bool { return r == ',' || r <= ' ' })
}

// cleanAddress turns a port alone, Docker's 9770/tcp, and the *:9770 of Postgres and supervisord into :9770.
func cleanAddress(value string) string {
	port := strings.TrimSuffix(strings.TrimPrefix(value, "*:"), "/tcp")
	if port != "" && strings.Trim(port, "0123456789") == "" {
		return ":" + port
	}
	return value
}

// cleanCommand turns a Dockerfile's ["nodetool", "drain"], or the ["CMD", ...] of a health check in Compose, into a command line.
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

// isOneOf reports whether a value is one of the words, in any case.
func isOneOf(value string, words ...string) bool {
	return slices.ContainsFunc(words, func(word string) bool { return strings.EqualFold(word, value) })
}

func trimAndUnquote(value string) string { return unquote(strings.TrimSpace(value)) }

// unquote drops one pair of quotes around a whole value. An env file, Compose's list
// of variables and an exec-form ENTRYPOINT all keep the quotes that a shell would remove.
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

// cleanList normalises a list to commas only. A template's "[0, 143]", systemd's "0 143" and "0,143," all become "0,143".
func cleanList(value string) string {
	inside := value
	if strings.HasPrefix(value, "[") && strings.HasSuffix(value, "]") {
		inside = value[1 : len(value)-1]
	}
	items := strings.Split(inside, ",")
	isSpacedPair := strings.Contains(inside, " =") || strings.Contains(inside, "= ") // "HUP = none" is one item, despite its spaces
	if len(items) == 1 && !isSpacedPair {
		items = strings.Fields(inside)
	}
	for i, item := range items {
		items[i] = trimAndUnquote(item)
	}
	return strings.Join(slices.DeleteFunc(items, func(item string) bool { return item == "" }), ",")
}

// foldName drops case and separators, so that OnFailure, on_failure and on-failure compare equal.
func foldName(word string) string {
	return strings.Map(func(r rune) rune {
		if r == '-' || r == '_' || r == ' ' {
			return -1
		}
		return r
	}, strings.ToLower(word))
}

// cleanCheck normalises a health check, the value of --ready or --live. For example, EXEC: becomes exec:, off becomes none,
// and a database's name as a URL scheme becomes its protocol's name, so cassandra:// becomes cql://.
func cleanCheck(spec string) string {
	kind, rest, found := strings.Cut(spec, ":")
	db := database.Find(kind)
	switch {
	case IsOff(spec):
		return "none"
	case isOneOf(spec, "notify"):
		return "notify"
	case found && isOneOf(kind, "exec"):
		return "exec:" + cleanCommand(strings.TrimSpace(rest))
	case found && isOneOf(kind, "file"):
		return "file:" + strings.TrimSpace(rest)
	case found && db != nil:
		return db.Scheme + ":" + rest
	}
	return spec
}
