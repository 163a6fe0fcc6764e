package database

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/candor-init/candor/internal/text"
)

const (
	maxQuote = 400
	hidden   = "***"

	// secretName is a setting, flag or variable whose value may be a secret. It allows for the misspellings that make servers echo one.
	secretName = `[\w.-]*(?:pas+w|pas+(?:phrase)?\b|pass_|requirepa|pwd|\bpw\b|_pw\b|secret|token|credential|auth\b|authorization|[_.-]key\b|(?:api|access|private)key|jaas)[\w.-]*`
)

// rule replaces what it matches with its first group, the mark for hidden text, and its second group.
type rule = *regexp.Regexp

type expressions struct {
	colour, prefix, secretVariable, secretFlag, urlPassword, commonWord *regexp.Regexp
	rules                                                               []rule
}

// compiled is put off until there is a failure to explain. Most rules hide the
// rest of the line, because nothing tells where a mistyped secret ends.
var compiled = sync.OnceValue(func() *expressions {
	re := regexp.MustCompile
	url := re(`(://[^\s:/]*:)\S+(@)`)
	return &expressions{
		colour: re(`\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\a\x1b]*(?:\a|\x1b\\))`),
		// The time and the pid, as Redis writes them and as the others do.
		prefix:         re(`^(?:\d+:\w+ (?:\d+ \w+ \d{4} )?[\d:.T+-]+ [#*] |\[?(?:\d{4}-\d\d-\d\d|\d{6})[ T_]+\d+:[\d:.,]+(?:Z|[+-][\d:]+| [A-Z]{3,4} \[\d+\])?\]? (?:\d+ |UTC - )?)`),
		secretVariable: re(`(?i)pass|.pwd|secret|token|credential|auth$|key$`),
		secretFlag:     re(`(?i)^-` + secretName + `$`),
		urlPassword:    re(`://[^\s:/]*:(\S+)@`),
		commonWord:     re(`^(?:[[:alnum:]]{1,3}|[a-z]{1,8})$`),
		rules: []rule{
			url,
			re(`([\w.-]:)\S+(@(?:tcp|unix)\()`),
			// A line of Redis's settings, and the settings that MySQL does not know.
			// A first word that is unlike a directive may be a password that has slipped onto a line of its own.
			re(`(>>> '?)[a-z_.-]*[^a-z_.\s'=:-].*?('?)$`),
			re(`(>>> '?[\w-]*[^\w'*-]).*?('?)$`),
			re(`(?i)((?:user declaration|acl rule\b|modifier|unknown (?:variable|option) '[^=']*=) ?).*?('?)$`),
			// SQL, and the piece of it that a syntax error shows.
			re(`(?i)(\b(?:(?:create|alter) (?:user|role|subscription|server)|identified|change (?:master|replication)|set password)\b[^'"$]*)['"$].*()`),
			re(`(?i)(\bnear (?:token )?)['"].*()`),
			// The second word of an unquoted value, in a file of variables that a script has sourced.
			re(`(\.env: (?:line )?\d+: ).*(: (?:command )?not found)`),
			re(`(missing "=" after |not in name=value format: ).*()`),
			re(`(?i)(\bpas+wo?r?d ?\(? ?)(?:[eu]&?)?['"$].*()`),
			// name=value, name: value and "name":"value", but not the colon after a file's name.
			re(`(?i)(` + secretName + `\\?['"]? ?= ?).*()`),
			re(`(?i)((?:^|[^\w./-])` + secretName + ` ?: ?).*()`),
			re(`(?i)(` + secretName + `\\?['"] ?: ?)[\\'"\d[{].*()`),
			// The same with a space between, and a client's flag for a password.
			re(`(?i)((?:\B--?` + secretName + `|\b(?:requirepa\w*|masterauth|primaryauth|auth-pass|bearer)|(?-i:\bAUTH))['"]? )[^*].*()`),
			re(`(\b(?:mysql|mariadb|mongo|redis-cli|valkey-cli)\w* (?:.* )?-[pa]).+()`),
		},
	}
})

func withoutColour(line string) string {
	if !strings.Contains(line, "\x1b") {
		return line
	}
	return compiled().colour.ReplaceAllString(line, "")
}

// Secrets is values that no quote may show.
type Secrets []string

// IsSecretVariable reports whether a variable's name suggests a secret.
func IsSecretVariable(name string) bool {
	return name != "OLDPWD" && compiled().secretVariable.MatchString(name)
}

// FindSecrets returns the values of secret-looking variables and flags, and the passwords of URLs in any.
func FindSecrets(args, environ []string) (secrets Secrets) {
	for _, variable := range environ {
		name, value, _ := strings.Cut(variable, "=")
		if IsSecretVariable(name) && !strings.HasSuffix(name, "_FILE") {
			secrets = append(secrets, value)
		}
	}
	for i, arg := range args {
		name, value, joined := strings.Cut(arg, "=")
		if !joined && i+1 < len(args) {
			value = args[i+1]
		}
		if compiled().secretFlag.MatchString(name) {
			secrets = append(secrets, value)
		}
	}
	for _, text := range slices.Concat(args, environ) {
		if match := compiled().urlPassword.FindStringSubmatch(text); match != nil {
			secrets = append(secrets, match[1])
		}
	}
	return secrets
}

// Quote is a server's line in the two forms in which it is shown, each one short printable line with no time in front.
type Quote struct {
	// Redacted lacks the secrets that candor can recognise, and is for whoever may read the log.
	Redacted string
	// Known has only the text that candor can vouch for, and is for anyone.
	Known string
}

// Quoter quotes the output of one run.
type Quoter struct {
	Signs   *Signs
	Command []string
	Secrets Secrets
}

// Quote makes a line, and any that go with it, fit to be shown.
func (q Quoter) Quote(line string) Quote {
	var redacted []string
	for part := range strings.Lines(line) {
		redacted = append(redacted, redact(withoutPrefix(q.Secrets.hide(printable(part)))))
	}
	return Quote{Redacted: shorten(printable(strings.Join(redacted, " "))), Known: q.Known(line)}
}

// LastLines returns the end of the output with secrets removed, whatever the lines' age or level. It is at least what
// Kubernetes shows under FallbackToLogsOnError. Above that come a few errors which a stack trace or a shutdown has just pushed out.
func (s Secrets) LastLines(lines []LogLine) (last []string) {
	const mostLines, enoughBytes, mostErrors = 80, 2048, 5
	lines = slices.DeleteFunc(slices.Clone(lines), func(line LogLine) bool { return strings.TrimSpace(line.Text) == "" })
	first := len(lines)
	for size := 0; first > 0 && len(last) < mostLines && size < enoughBytes; {
		first--
		theText := printable(lines[first].Text)
		last, size = append(last, text.Line(redact(s.hide(theText)), maxLine)), size+len(theText)
	}
	for i, errors, shown := first-1, 0, first; i >= 0 && errors < mostErrors && lines[first].At.Sub(lines[i].At) <= promptly; i-- {
		if text := printable(lines[i].Text); levelOf(text) == erroneous || stackTrace.match(strings.ToLower(text)) {
			if i < shown-1 {
				last = append(last, "...")
			}
			last, errors, shown = append(last, shorten(redact(s.hide(text)))), errors+1, i
		}
	}
	slices.Reverse(last)
	return last
}

// withoutPrefix leaves out a line's time and pid, or all but the message of a line in JSON.
func withoutPrefix(line string) string {
	line = compiled().prefix.ReplaceAllString(line, "")
	if message := strings.LastIndex(line, `"msg":`); message > 0 && line[0] == '{' {
		line, _, _ = strings.Cut(line[message+len(`"msg":`):], `,"stacktrace":`)
		line = strings.TrimRight(line, "}")
	}
	return line
}

// redact hides what looks like a secret by its place in the line.
func redact(line string) string {
	for _, r := range compiled().rules {
		line = r.ReplaceAllString(line, "${1}"+hidden+"${2}")
	}
	return line
}

func printable(s string) string {
	s = withoutColour(s)
	return text.Line(s, len(s))
}

// hide takes the longest secret first, since a shorter one may be a part of it.
func (s Secrets) hide(text string) string {
	var values []string
	for _, secret := range s {
		for line := range strings.Lines(secret) {
			value := printable(line)
			// JSON, and SQL, write some characters in their own way.
			values = append(values, value, strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(value), strings.ReplaceAll(value, "'", "''"))
		}
	}
	slices.SortFunc(values, func(a, b string) int { return cmp.Compare(len(b), len(a)) })
	for _, value := range values {
		switch {
		case slices.Contains([]string{"", "0", "1", "yes", "no", "true", "false", "on", "off"}, strings.ToLower(value)):
			// This is a switch, such as ALLOW_EMPTY_PASSWORD.
		case compiled().commonWord.MatchString(value):
			// Such a word is a part of many others, and "***ql.conf" would give it away.
			text = regexp.MustCompile(`\b`+value+`\b`).ReplaceAllString(text, hidden)
		default:
			text = strings.ReplaceAll(text, value, hidden)
		}
	}
	return text
}

// shorten cuts the middle, because the system's error is at the end.
func shorten(text string) string {
	const gap = " ... "
	if len(text) <= maxQuote {
		return text
	}
	half := (maxQuote - len(gap)) / 2
	return strings.ToValidUTF8(text[:half]+gap+text[len(text)-half:], "")
}
