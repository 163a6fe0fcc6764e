package database

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
	"sync"
)

// This file hides the secrets in a line that candor can recognise, by their value or by their place in the line.

// secretMask is what candor prints in place of a secret.
const secretMask = "***"

// secretName is a regular expression for the name of a setting, flag or variable whose value may be a secret.
// It allows misspellings such as pasword, since a server that rejects a misspelt setting prints it together with its value.
const secretName = `[\w.-]*(?:pas+w|pas+(?:phrase)?\b|pass_|requirepa|pwd|\bpw\b|_pw\b|secret|token|credential|auth\b|authorization|` +
	`[_.-]key\b|(?:api|access|private)key|jaas)[\w.-]*`

type secretRegexps struct {
	variable, flag *regexp.Regexp // the name of a variable, or of a flag, whose value is a secret
	urlPassword    *regexp.Regexp
	commonWord     *regexp.Regexp // a secret so short or plain that it may also be a part of an ordinary word
	// Each of places has two groups, and the secret is the text between them. Most reach to the end of the line,
	// because nothing tells where a mistyped secret ends.
	places []*regexp.Regexp
}

// secretPatterns compiles its expressions at first use, so that they do not slow candor's start.
var secretPatterns = sync.OnceValue(func() *secretRegexps {
	re := regexp.MustCompile
	return &secretRegexps{
		variable:    re(`(?i)pass|.pwd|secret|token|credential|auth$|key$`),
		flag:        re(`(?i)^-` + secretName + `$`),
		urlPassword: re(`://[^\s:/]*:(\S+)@`),
		commonWord:  re(`^(?:[[:alnum:]]{1,3}|[a-z]{1,8})$`),
		places: []*regexp.Regexp{
			// A URL, and a MySQL address as Go programs write it: root:SECRET@tcp(db:3306).
			re(`(://[^\s:/]*:)\S+(@)`),
			re(`([\w.-]:)\S+(@(?:tcp|unix)\()`),
			// The value in a setting that Redis (after >>>) or MySQL ("unknown variable") rejects and echoes. Redis's whole line
			// is hidden if its first word is unlike a setting's name: it may be a password that has slipped onto a line of its own.
			re(`(>>> '?)[a-z_.-]*[^a-z_.\s'=:-].*?('?)$`),
			re(`(>>> '?[\w-]*[^\w'*-]).*?('?)$`),
			re(`(?i)((?:user declaration|acl rule\b|modifier|unknown (?:variable|option) '[^=']*=) ?).*?('?)$`),
			// SQL that can set a password, from its first quote on, and the piece of SQL that a syntax error shows after "near".
			re(`(?i)(\b(?:(?:create|alter) (?:user|role|subscription|server)|identified|change (?:master|replication)|` +
				`set password)\b[^'"$]*)['"$].*()`),
			re(`(?i)(\bnear (?:token )?)['"].*()`),
			// A shell that sources a .env file with PASSWORD=two words reports "words: command not found".
			re(`(\.env: (?:line )?\d+: ).*(: (?:command )?not found)`),
			re(`(missing "=" after |not in name=value format: ).*()`),
			re(`(?i)(\bpas+wo?r?d ?\(? ?)(?:[eu]&?)?['"$].*()`),
			// name=value, name: value and "name":"value", but not a path and its error, as in /run/secret: not found.
			re(`(?i)(` + secretName + `\\?['"]? ?= ?).*()`),
			re(`(?i)((?:^|[^\w./-])` + secretName + ` ?: ?).*()`),
			re(`(?i)(` + secretName + `\\?['"] ?: ?)[\\'"\d[{].*()`),
			// A name and a value with a space between, as in --password SECRET, and a password after -p or -a, as in `redis-cli -a SECRET`.
			re(`(?i)((?:\B--?` + secretName + `|\b(?:requirepa\w*|masterauth|primaryauth|auth-pass|bearer)|(?-i:\bAUTH))['"]? )[^*].*()`),
			re(`(\b(?:mysql|mariadb|mongo|redis-cli|valkey-cli)\w* (?:.* )?-[pa]).+()`),
		},
	}
})

// Secrets are values, such as passwords, that candor hides wherever it repeats a program's output.
type Secrets []string

// IsSecretVariable reports whether a variable's name suggests a secret.
func IsSecretVariable(name string) bool {
	return name != "OLDPWD" && secretPatterns().variable.MatchString(name)
}

// FindSecrets returns the values of variables and flags whose names suggest a secret, and the password of a URL in any of args and environ.
func FindSecrets(args, environ []string) (secrets Secrets) {
	for _, variable := range environ {
		name, value, _ := strings.Cut(variable, "=")
		if IsSecretVariable(name) && !strings.HasSuffix(name, "_FILE") {
			secrets = append(secrets, value)
		}
	}
	for i, arg := range args {
		name, value, hasValue := strings.Cut(arg, "=")
		if !hasValue && i+1 < len(args) {
			value = args[i+1]
		}
		if secretPatterns().flag.MatchString(name) {
			secrets = append(secrets, value)
		}
	}
	for _, text := range slices.Concat(args, environ) {
		if match := secretPatterns().urlPassword.FindStringSubmatch(text); match != nil {
			secrets = append(secrets, match[1])
		}
	}
	return secrets
}

// hideByValue replaces each of the secrets wherever it stands in text.
func (s Secrets) hideByValue(text string) string {
	var values []string
	for _, secret := range s {
		for line := range strings.Lines(secret) {
			value := printable(line)
			inJSON, inSQL := strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(value), strings.ReplaceAll(value, "'", "''")
			values = append(values, value, inJSON, inSQL)
		}
	}
	// The longest goes first, since a shorter secret may be a part of it.
	slices.SortFunc(values, func(a, b string) int { return cmp.Compare(len(b), len(a)) })
	for _, value := range values {
		switch {
		case slices.Contains([]string{"", "0", "1", "yes", "no", "true", "false", "on", "off"}, strings.ToLower(value)):
			// Hide nothing: this is the value of a switch, such as ALLOW_EMPTY_PASSWORD.
		case secretPatterns().commonWord.MatchString(value):
			// A common word is hidden only as a whole word, or "***ql.conf" would give away the password "postgres".
			text = regexp.MustCompile(`\b`+value+`\b`).ReplaceAllString(text, secretMask)
		default:
			text = strings.ReplaceAll(text, value, secretMask)
		}
	}
	return text
}

// hideByPlace replaces whatever stands where a secret would, such as the text after "password=".
func hideByPlace(line string) string {
	for _, place := range secretPatterns().places {
		line = place.ReplaceAllString(line, "${1}"+secretMask+"${2}")
	}
	return line
}
