package database

import (
	"slices"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// echoes is ways in which servers and scripts repeat a password, which stands for the %s.
var echoes = []string{
	`could not connect to postgres://app:%s@db:5432/app`,
	`ERROR redis://:%s@cache/0 refused`,
	`dial root:%s@tcp(db:3306)/app failed`,
	`FATAL:  invalid connection string "host=a password=%s user=b"`,
	`FATAL:  invalid connection string syntax: missing "=" after "%s" in connection info string`,
	`primary_conninfo = 'host=a password=''%s'''`,
	`>>> 'requirepass %s'`,
	`>>> '%s'`,
	`>>> 'requirepass%s'`,
	`>>> 'reqirepass "%s"'`,
	`>>> 'user default on >%s ~* +@all'`,
	"\x1b[31m>>> 'masterauth\t%s'\x1b[0m",
	`Error in user declaration '>%s': Syntax error`,
	`[ERROR] unknown variable 'pasword=%s'`,
	`[ERROR] unknown variable 'wsrep_sst_aut=root:%s'`,
	`[ERROR] unknown option '--password=%s'`,
	`STATEMENT:  ALTER ROLE app WITH ENCRYPTED PASSWORD '%s';`,
	`create user app pasword $$%s$$`,
	`ERROR 1396 at line 1: CREATE USER app@localhost IDENTIFIED WITH caching_sha2_password BY '%s'`,
	`ERROR 1064 (42000): check the manual for the right syntax to use near '%s'' at line 1`,
	`syntax error in file "postgresql.conf" line 3, near token "%s"`,
	`UPDATE user SET x = PASSWORD('%s')`,
	`CHANGE MASTER TO MASTER_PASSWORD='%s'`,
	`{"s":"F","msg":"bad","attr":{"pwd":"%s"}}`,
	`{"msg":"bad","error":"{\"bindPassword\": \"%s\"}"}`,
	`error in line: keystore_password: %s`,
	`ssl.keyStore.password = %s`,
	`+ mysql -uroot -p%s -e 'select 1'`,
	`+ psql -v ON_ERROR_STOP=1 -v pw=%s -q`,
	`+ redis-cli -h a -a %s ping`,
	`error: mongod --tlsCertificateKeyFilePassword %s failed`,
	`error: AWS_SECRET_ACCESS_KEY=%s is invalid`,
	`Authorization: Bearer %s`,
	`./.env: line 1: %s: command not found`,
}

func redacted(secrets Secrets, line string) string {
	return Quoter{Rules: &GenericRules, Secrets: secrets}.Quote(line).Redacted
}

func TestEchoedPasswordsAreHidden(t *testing.T) {
	for _, echo := range echoes {
		for _, password := range []string{"hunter2", "hunter2@hunter2/:hunter2"} {
			quote := redacted(nil, strings.ReplaceAll(echo, "%s", password))
			assert.NotContains(t, quote, "hunter2")
			assert.Contains(t, quote, secretMask)
		}
	}
}

func TestOrdinaryLinesKeepTheirWords(t *testing.T) {
	for _, line := range []string{
		`FATAL: could not write to file "pg_wal/xlogtemp.80": No space left on device`,
		`>>> 'requirepass'`,
		`cat: /run/secrets/db_password: Permission denied`,
		`FATAL: could not load private key file "server.key": No such file or directory`,
		`Error: Database is uninitialized and superuser password is not specified.`,
		`listen on http://127.0.0.1:2380: address already in use`,
	} {
		assert.Equal(t, line, redacted(nil, line))
	}
}

func TestSecretValuesAreHiddenWhereverTheyAppear(t *testing.T) {
	secrets := FindSecrets(
		[]string{"redis-server", "--requirepass", "flag-value", "--tls-key-file-pass=joined-value", "--dir", "/data"},
		[]string{
			"POSTGRES_PASSWORD=two  words", "MYSQL_PWD=pw1", `API_TOKEN=a"b\c`, "REDISCLI_AUTH=line one\nline two", "URL=x://u:in-url@h",
			"ALLOW_EMPTY_PASSWORD=yes", "PWD=/data", "OLDPWD=/data", "POSTGRES_PASSWORD_FILE=/data",
		})
	assert.Equal(t, "*** *** *** *** pw12 *** *** *** *** yes /data",
		redacted(secrets, `flag-value joined-value two  words pw1 pw12 a"b\c a\"b\\c line two in-url yes /data`))
}

func TestAPasswordThatIsACommonWordIsHiddenOnlyAsAWord(t *testing.T) {
	assert.Equal(t, `*** in postgresql.conf, x***x`, redacted(Secrets{"postgres", "postgres1"}, `postgres in postgresql.conf, xpostgres1x`))
}

func TestALongLineKeepsBothEnds(t *testing.T) {
	quote := redacted(nil, "2026-01-02 03:04:05.678 UTC [7] FATAL:  "+strings.Repeat("é", 900)+": No space left on device\r")
	assert.Regexp(t, `^FATAL: é+ \.\.\. é+: No space left on device$`, quote)
}

func TestTheLastLinesAreNoLessThanTheKubeletWouldShow(t *testing.T) {
	lines := func(count int, text string) []LogLine { return slices.Repeat([]LogLine{{Text: text}}, count) }
	assert.Len(t, Secrets{}.LastLines(lines(200, "short")), 80)
	assert.Len(t, Secrets{}.LastLines(lines(200, strings.Repeat("x", 1000))), 3)
	buried := slices.Concat(lines(1, "ERROR first"), lines(200, "at frame"))
	assert.Equal(t, []string{"ERROR first", "...", "at frame"}, Secrets{}.LastLines(buried)[:3])
	assert.Equal(t, []string{"10:02 INFO old news", "a *** password=***"},
		Secrets{"hunter22"}.LastLines([]LogLine{{Text: "10:02 \x1b[1mINFO\x1b[0m old news\r"}, {Text: " "}, {Text: "a hunter22 password=x"}}))
}

func FuzzQuote(f *testing.F) {
	for i, echo := range echoes {
		f.Add(echo, "\x00\xff'", uint8(i))
	}
	f.Fuzz(func(t *testing.T, before, after string, echo uint8) {
		const secret = "Zq7Xw9Kj"
		if strings.Contains(before+after, secret[:2]) || strings.Contains(before+after, secret[6:]) {
			return
		}
		quote := redacted(Secrets{secret}, before+secret+after)
		require.NotContains(t, quote, secret)
		require.LessOrEqual(t, len(quote), maxQuoteBytes)
		require.True(t, utf8.ValidString(quote))
		require.False(t, strings.ContainsFunc(quote, func(r rune) bool { return !unicode.IsPrint(r) }))
		// A password that candor was never told of is hidden by its setting alone, whatever follows.
		require.NotContains(t, redacted(nil, strings.ReplaceAll(echoes[int(echo)%len(echoes)], "%s", secret)+" "+after), secret)
	})
}
