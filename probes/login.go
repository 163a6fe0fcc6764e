package probes

import (
	"cmp"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/candor-init/candor/internal/model"
	"github.com/candor-init/candor/internal/text"
)

// Launch is the arguments, environment and working directory with which a server was started. Any of them may be empty.
// They yield the role or password that an image has given its server, so that a check needs no setting of its own.
//
// This type is for candor's own use, and may change in any release.
type Launch struct {
	Args, Environ []string
	Dir           string
}

// Userinfo returns the login for a check with that URL scheme, or nil if there is none.
func (p Launch) Userinfo(scheme string) *url.Userinfo {
	switch strings.TrimSuffix(scheme, "+unix") {
	case "postgres":
		return url.User(p.postgresRole())
	case "redis":
		if password := p.redisPassword(); password != "" {
			return url.UserPassword("", password)
		}
	}
	return nil
}

// postgresRole returns the only role that the official image creates. The server logs each attempt with a role that does not exist.
func (p Launch) postgresRole() string { return cmp.Or(p.firstVariable("POSTGRES_USER"), "postgres") }

// redisPassword returns the password of Redis's default user, or "". It tries the most reliable source first.
func (p Launch) redisPassword() string {
	inEnvironment := p.firstVariable("REDISCLI_AUTH", "VALKEYCLI_AUTH", "REDIS_PASSWORD", "VALKEY_PASSWORD")
	if password := cmp.Or(requirepassInArgs(p.Args), inEnvironment); password != "" {
		return password
	}
	// Some images append these variables to redis-server's arguments. Search their words for the password, and also the words within each
	// argument, which may be a whole command line, as in `sh -c 'redis-server --requirepass x'`.
	extraArgs := p.firstVariable("REDIS_ARGS", "REDIS_EXTRA_FLAGS", "VALKEY_EXTRA_FLAGS")
	allWords := slices.Clone(p.Args)
	for _, line := range slices.Concat([]string{extraArgs}, p.Args) {
		words, _ := text.SplitWords(line)
		for i, word := range words {
			words[i] = os.Expand(word, func(name string) string { return model.Getenv(p.Environ, name) })
		}
		if password := requirepassInArgs(words); password != "" && !strings.HasPrefix(password, "$(") {
			return password
		}
		allWords = append(allWords, words...)
	}
	for _, word := range allWords {
		if strings.HasSuffix(word, ".conf") && p.readFile(word) != "" {
			const maxIncludeDepth = 2
			return p.requirepassInFile(word, maxIncludeDepth)
		}
	}
	return ""
}

// requirepassInArgs returns the value of the last --requirepass option, or "".
func requirepassInArgs(args []string) (password string) {
	for i := 1; i < len(args); i++ {
		if args[i-1] == "--requirepass" {
			password = args[i]
		}
	}
	return password
}

// requirepassInFile returns the value of the last requirepass line of a Redis configuration file, following includes depth levels down.
func (p Launch) requirepassInFile(path string, depth int) (password string) {
	for line := range strings.Lines(p.readFile(path)) {
		words, _ := text.SplitWords(line)
		switch {
		case len(words) != 2:
		case strings.EqualFold(words[0], "requirepass"):
			password = words[1]
		case strings.EqualFold(words[0], "include") && depth > 0:
			password = cmp.Or(p.requirepassInFile(words[1], depth-1), password)
		}
	}
	return password
}

// firstVariable returns the value of the first of these variables that is set. As in the
// official images, NAME_FILE may name a file that contains the value instead.
func (p Launch) firstVariable(names ...string) string {
	for _, name := range names {
		value := model.Getenv(p.Environ, name)
		if value == "" {
			// An image's entry point reads the file with $(<FILE), which drops NUL bytes and trailing newlines.
			content := p.readFile(model.Getenv(p.Environ, name+"_FILE"))
			value = strings.TrimRight(strings.ReplaceAll(content, "\x00", ""), "\n")
		}
		if value != "" {
			return value
		}
	}
	return ""
}

// readFile returns a regular file's content, or "". Reading a pipe could block, or consume a secret that the entry point has yet to read.
func (p Launch) readFile(path string) string {
	const maxSize = 1 << 20 // keeps a wrong path from costing memory
	if path == "" {
		return ""
	}
	if !filepath.IsAbs(path) {
		path = filepath.Join(p.Dir, path)
	}
	info, err := os.Stat(path)
	if err != nil || !info.Mode().IsRegular() || info.Size() > maxSize {
		return ""
	}
	content, _ := os.ReadFile(path)
	return string(content)
}
