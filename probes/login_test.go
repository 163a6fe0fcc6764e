package probes

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestRedisPassword(t *testing.T) {
	dir := t.TempDir()
	for name, content := range map[string]string{
		"secret":       "from a file\n",
		"redis.conf":   "# requirepass foobared\r\n# don't\r\nrequirepass old\r\n  RequirePass \"two words\"\r\n",
		"include.conf": "requirepass old\ninclude redis.conf\ninclude include.conf.missing\n",
		"loop.conf":    "include loop.conf\n",
	} {
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600))
	}
	for name, c := range map[string]struct{ args, variable, want string }{
		"nothing":                      {"redis-server|--requirepass", "", ""},
		"an argument, taken as it is":  {"redis-server|--requirepass|a$b 'c", "REDISCLI_AUTH=stale", "a$b 'c"},
		"a variable beats a file":      {"redis-server|redis.conf", "REDIS_PASSWORD=new", "new"},
		"a variable's file":            {"redis-server", "VALKEY_PASSWORD_FILE=secret", "from a file"},
		"a shell's command line":       {`sh|-c|exec redis-server --requirepass "${PW}" --save ''`, "PW=a b", "a b"},
		"a command that a shell runs":  {`sh|-c|redis-server --requirepass "$(cat secret)"`, "", ""},
		"an image's further arguments": {"entrypoint.sh", "REDIS_ARGS=--requirepass stack --save 60 1", "stack"},
		"a file from Windows":          {"docker-entrypoint.sh|redis.conf", "", "two words"},
		"a file in a shell's line":     {"sh|-c|redis-server redis.conf", "", "two words"},
		"an included file":             {"redis-server|" + dir + "/include.conf", "", "two words"},
		"a file that includes itself":  {"redis-server|loop.conf", "", ""},
	} {
		assert.Equal(t, c.want, Launch{strings.Split(c.args, "|"), []string{c.variable}, dir}.redisPassword(), name)
	}
}

func FuzzRedisPassword(f *testing.F) {
	f.Add(`redis-server --requirepass "${A}" 'b`)
	f.Fuzz(func(t *testing.T, text string) {
		Launch{Args: []string{"sh", "-c", text}, Environ: []string{"REDIS_ARGS=" + text}}.redisPassword()
		require.Equal(t, text, Launch{Args: []string{"--requirepass", text}}.redisPassword())
	})
}

func TestAKeyringGivesEachAccountOnce(t *testing.T) {
	dir := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(dir, ".my-healthcheck.cnf"), []byte("[mariadb-client]\nuser=healthcheck\npassword=\"a;$b\n"), 0o600))
	own := &Launch{Environ: []string{"MYSQL_ROOT_PASSWORD=secret"}}
	all := func(k Keyring, onThisMachine, atUnixSocket bool) (list []account) {
		for ; k.current(onThisMachine, atUnixSocket).user != ""; k.dropCurrent() {
			list = append(list, k.current(onThisMachine, atUnixSocket))
		}
		assert.True(t, k.Exhausted())
		return list
	}
	assert.Equal(t, []account{{"healthcheck", `"a;$b`}, {"root", "secret"}, {"root", ""}, {checkUser, ""}, {lockedUser, ""}}, all(Keyring{Server: own, DataDir: dir}, true, true))
	assert.Equal(t, []account{{checkUser, ""}}, all(Keyring{Server: own, DataDir: dir}, false, false), "another machine")
	assert.Equal(t, []account{{checkUser, ""}}, all(Keyring{}, true, false), "any server")
}

func FuzzClientFile(f *testing.F) {
	f.Add("[mariadb-client]\nuser=healthcheck\npassword=a=b\n")
	f.Fuzz(func(t *testing.T, text string) {
		account := parseOptionFile(text)
		require.False(t, strings.ContainsAny(account.user+account.password, "\x00\n"))
	})
}
