package database

import (
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/candor-init/candor/internal/model"
)

func known(preset, line string, command ...string) string {
	return Quoter{Rules: Find(preset).LogRules(), Command: command, Secrets: FindSecrets(command, nil)}.knownText(line)
}

const planted = "Zq7Xw9Kj"

// harmlessPlace says, apart from the phrases themselves, where a word may survive: in a path, as a file's name, or as a name that the server has accepted.
var harmlessPlace = regexp.MustCompile(strings.ReplaceAll(`(?i)/[\w./+#-]*@|@[\w.+#-]*/|(?:file|directory|library|datadir to) ["']?[\w.#-]*@|^psql:[\w.-]*@|`+
	`(?:for parameter "|for variable '|for flag -|for configuration |option --|vm option '|property=|option: net\.|java\.\w+\.|^error \d+ \(|`+
	`did you mean \[|parse setting \[|datatype for: )[\w.-]*@`, "@", planted))

// A secret takes the place of each word of each line in turn, and of all that stands between two quotes.
func TestNoSecretInAnyLineReachesThePodsStatus(t *testing.T) {
	t.Parallel()
	words, quoted, digits := regexp.MustCompile(`\w+`), regexp.MustCompile(`"[^" ]*"|'[^']*'`), regexp.MustCompile(`[0-9a-f]*\d[0-9a-f]*`)
	seen, tried, survived := map[string]bool{}, 0, 0
	for _, f := range slices.Concat(loadFailures(t), loadAtLeast(t, 30, "testdata/excerpts/")) {
		for line := range strings.SplitSeq(f.output, "\n") {
			shape := f.db.Name + digits.ReplaceAllString(line, "0")
			if seen[shape] {
				continue
			}
			seen[shape] = true
			line = normalise(ClipLine(line))
			places := words.FindAllStringIndex(line, -1)
			for _, place := range quoted.FindAllStringIndex(line, -1) {
				places = append(places, []int{place[0] + 1, place[1] - 1})
			}
			// Each variable part of a line that shows nothing is planted at once, as none can spoil a match for another.
			variants := []string{quoted.ReplaceAllString(digits.ReplaceAllString(line, planted), "'"+planted+"'")}
			if known(f.db.Name, line) != "" {
				for _, place := range places {
					variants = append(variants, line[:place[0]]+planted+line[place[1]:])
				}
			}
			for _, variant := range variants {
				tried++
				if quote := known(f.db.Name, variant); strings.Contains(quote, planted) {
					survived++
					assert.Regexp(t, harmlessPlace, quote, f.name)
				}
			}
			quote := f.quote(variants[0])
			record := model.NewHistory().CompleteEnding(model.EndingRecord{Ending: model.Ending{Quote: quote.Redacted}, KnownQuote: quote.Known, LastLines: variants[:1], Evidence: "it failed."})
			require.NotContains(t, fmt.Sprint(record.Public()), planted, "the port has %s", variants[0])
		}
	}
	t.Logf("of %d secrets, %d survived as a path or a name", tried, survived)
	require.Greater(t, survived, 100, "paths and names have to stay")
}

func TestTheKnownQuoteKeepsTheSettingTheFileAndThePort(t *testing.T) {
	want := map[string]string{
		"postgres/typo.txt":              `LOG: unrecognized configuration parameter "shared_bufers" in file "/srv/data/postgresql.conf" line 816`,
		"postgres/full-wal.txt":          `PANIC: could not write to file "pg_wal/xlogtemp.26": No space left on device`,
		"postgres/port.txt":              "running on port 5432",
		"postgres/bad-value.txt":         `parameter "work_mem"`,
		"postgres/18-old-mount.txt":      "data in: /var/lib/postgresql/data (unused mount/volume)",
		"mariadb/typo.txt":               "unknown variable 'max_conections=...",
		"mariadb/port.txt":               "on port: 3306",
		"mysql/owner.txt":                "'/srv/data/'",
		"mysql/survived-key.txt":         "query-cache-size",
		"redis/8-typo.txt":               "Detected: >>> 'maxmemroy ...",
		"redis/8-dir-owner.txt":          "at line 2 >>> 'dir /srv/data' Permission denied",
		"redis/8-passphrase.txt":         "at line 3 >>> '... Bad directive",
		"redis/port.txt":                 ":6379: bind: Address already in use",
		"etcd/url.txt":                   "for flag -listen-client-urls",
		"etcd/wal-owner.txt":             "/srv/data/member/wal/",
		"mongodb/port.txt":               ":27017",
		"mongodb/yaml.txt":               "net.prot",
		"zookeeper/log-owner.txt":        "/srv/data/version-2/log.1 (Permission denied)",
		"zookeeper/heap-plain.txt":       "OutOfMemoryError: Java heap space",
		"postgres/18-io-uring-eperm.txt": "could not setup io_uring queue: Operation not permitted",
	}
	for _, f := range loadFailures(t) {
		found := f.read(f.output)
		quote := f.quote(found.Line).Known
		assert.Contains(t, quote, want[f.name], f.name)
		assert.NotRegexp(t, "hunter2|sesame|horse|battery", quote, f.name)
		if found.Cause != "" && found.Line != "" {
			assert.NotEmpty(t, quote, "%s: a cause comes with its evidence", f.name)
		}
		delete(want, f.name)
	}
	assert.Empty(t, want)
}

func TestARejectedWordIsShownOnlyIfItIsLikeASetting(t *testing.T) {
	for _, c := range []struct {
		preset, line, command string
		shown                 bool
	}{
		{"redis", ">>> 'maxmemory 2 gigs'", "", true},
		{"redis", ">>> 'MaxMemroy 2g'", "", true},
		{"redis", ">>> 'frobnicate yes'", "redis-server --frobnicate yes", true},
		{"redis", ">>> 'frobnicate yes'", "", false},
		{"redis", ">>> 'frobnicate yes'", "redis-server --requirepass frobnicate", false},
		{"redis", ">>> 'requirepassfrobnicate'", "", false},
		{"redis", ">>> 'pork'", "", true},
		{"redis", ">>> 'pony'", "", false},
		{"mysql", "[ERROR] unknown variable 'loose-innodb-bufer-pool-size=1'", "", true},
		{"mysql", "[ERROR] unknown variable 'frobnicate=='", "", false},
		{"mysql", "[ERROR] unknown option '--password1'", "mysqld --password1", false},
		{"postgres", `FATAL:  unrecognized configuration parameter "wal_keep_segments"`, "", true},
		{"postgres", `FATAL:  unrecognized configuration parameter "frobnicate"`, "postgres -c frobnicate=1", true},
		{"postgres", `LOG:  unrecognized configuration parameter "frobnicate" in file "a" line 1`, "", false},
	} {
		word := regexp.MustCompile(`['"]-*([\w-]+)`).FindStringSubmatch(c.line)[1]
		assert.Equal(t, c.shown, strings.Contains(known(c.preset, c.line, strings.Fields(c.command)...), word), c)
	}
}

func TestARowThatLooksLikeAnErrorStaysOut(t *testing.T) {
	assert.Equal(t, "ERROR 1062 (23000) at line 3: Duplicate entry ...: Permission denied...",
		known("mysql", "ERROR 1062 (23000) at line 3: Duplicate entry 'open /home/ann/tax.pdf: Permission denied' for key 'PRIMARY'"))
	assert.Equal(t, "./a.sh: line 1: ...: unbound variable", known("none", "./a.sh: line 1: sw0rd: unbound variable"))
}

func TestAKeyThatIsGivenForItsFileStaysOut(t *testing.T) {
	random := rand.NewChaCha8([32]byte{})
	for range 200 {
		key := make([]byte, 48)
		_, _ = random.Read(key)
		for _, text := range []string{hex.EncodeToString(key[:32]), base64.StdEncoding.EncodeToString(key)} {
			assert.Regexp(t, `^FATAL: could not access private key file "?\.\.\.("\:)? No such file or directory$`,
				known("postgres", `FATAL:  could not access private key file "`+text+`": No such file or directory`), text)
		}
	}
	for _, path := range []string{"pg_wal/0000000100000A3F000000C7", "/tmp/tmp.DsPb05kTar/data/server.key", "/data/CommitLog-7-1646630759828.log"} {
		assert.Contains(t, known("postgres", `PANIC:  could not open file "`+path+`": Permission denied`), path)
	}
}

func TestACrashedQueryIsNotQuoted(t *testing.T) {
	f := failure{db: Find("postgres")}
	const crash = "LOG:  client backend (PID 7) was terminated by signal 11: Segmentation fault"
	assert.Equal(t, crash, f.read(crash+"\nDETAIL:  Failed process was running: select 'open /home/ann/a.pdf: permission denied'\n").Line)
}

func TestPhrasesAndAdviceAreWellFormed(t *testing.T) {
	for _, db := range All {
		for _, phrase := range db.LogRules().SafePhrases {
			assert.Equal(t, strings.ToLower(phrase), phrase)
			assert.NotContains(t, phrase, "*")
			for _, part := range regexp.MustCompile(`\{([^|}]*)\}`).FindAllStringSubmatch(phrase, -1) {
				assert.Contains(t, []string{"errno", "number", "path", "abspath", "name", "variable", "setting"}, part[1], phrase)
			}
		}
		for _, sign := range db.LogRules().Causes {
			assert.LessOrEqual(t, len(sign.Advice), 220, "it has to fit into a termination message")
		}
	}
}

func FuzzKnownQuote(f *testing.F) {
	for i, failure := range loadFailures(f) {
		f.Add(failure.read(failure.output).Line, uint16(i), uint8(slices.Index(All, failure.db)))
	}
	f.Fuzz(func(t *testing.T, line string, at uint16, db uint8) {
		const secret = "!q7w!" // No path or name has this form, or a part of it.
		cut := int(at) % (len(line) + 1)
		quote := known(All[int(db)%len(All)].Name, line[:cut]+secret+line[cut:])
		require.NotContains(t, quote, secret[:3])
		require.True(t, utf8.ValidString(quote) && !strings.ContainsFunc(quote, func(r rune) bool { return !unicode.IsPrint(r) }), quote)
	})
}
