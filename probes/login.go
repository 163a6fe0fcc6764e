package probes

import (
	"cmp"
	"net/url"
	"os"
	"slices"
	"strings"

	"github.com/candor-init/candor/internal/model"
	"github.com/candor-init/candor/internal/text"
)

// ProgramKeyring is how a server was started. Any field may be empty.
type ProgramKeyring struct {
	Args, Environ []string
	Dir           string
}

// For returns the login for a check with that scheme, or nil.
func (p ProgramKeyring) For(scheme string) *url.Userinfo {
	switch scheme {
	case "postgres":
		return url.User(p.PostgresRole())
	case "redis":
		if password := p.RedisPassword(); password != "" {
			return url.UserPassword("", password)
		}
	}
	return nil
}

// PostgresRole is the only role that the official image makes. The server logs each try of another.
func (p ProgramKeyring) PostgresRole() string { return cmp.Or(p.variable("POSTGRES_USER"), "postgres") }

const requirePass = "requirepass"

// RedisPassword returns the password of the default user, or "". The surest source comes first.
func (p ProgramKeyring) RedisPassword() string {
	if password := cmp.Or(lastOption(p.Args), p.variable("REDISCLI_AUTH", "VALKEYCLI_AUTH", "REDIS_PASSWORD", "VALKEY_PASSWORD")); password != "" {
		return password
	}
	// Images add these variables to the server's arguments, and a command may be `sh -c 'redis-server ...'`.
	files := slices.Clone(p.Args)
	for _, line := range slices.Concat([]string{p.variable("REDIS_ARGS", "REDIS_EXTRA_FLAGS", "VALKEY_EXTRA_FLAGS")}, p.Args) {
		list, _ := text.SplitWords(line)
		for i, word := range list {
			list[i] = os.Expand(word, func(name string) string { return model.Getenv(p.Environ, name) })
		}
		if password := lastOption(list); password != "" && !strings.HasPrefix(password, "$(") {
			return password
		}
		files = append(files, list...)
	}
	if i := slices.IndexFunc(files, func(word string) bool { return strings.HasSuffix(word, ".conf") && p.read(word) != "" }); i >= 0 {
		const deepestInclude = 2
		return p.passwordInFile(files[i], deepestInclude)
	}
	return ""
}

func lastOption(args []string) (value string) {
	for i := 1; i < len(args); i++ {
		if args[i-1] == "--"+requirePass {
			value = args[i]
		}
	}
	return value
}

// passwordInFile reads a configuration file, in which the last word on a setting counts.
func (p ProgramKeyring) passwordInFile(path string, depth int) (password string) {
	for line := range strings.Lines(p.read(path)) {
		list, _ := text.SplitWords(line)
		switch {
		case len(list) != 2:
		case strings.EqualFold(list[0], requirePass):
			password = list[1]
		case strings.EqualFold(list[0], "include") && depth > 0:
			password = cmp.Or(p.passwordInFile(list[1], depth-1), password)
		}
	}
	return password
}

// OLD PACKAGE COMMENT, to be folded in:
// Package login finds the role or the password that an image has given its
// server, so that a check needs no setting of its own.
