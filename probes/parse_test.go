package probes

import (
	"net/url"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var names = map[string]string{
	"tcp://db:1":                          "tcp://db:1",
	"TCP://[::1]:080":                     "tcp://[::1]:80",
	"http://db":                           "http://db:80",
	"https://u:secret@db/a?secret#secret": "https://db:443/a",
	"postgres://secret:secret@db/shop":    "postgres://db:5432/shop",
	"mysql://root:secret@db/shop":         "mysql://db:3306",
	"redis://:se@cret@db/0":               "redis://db:6379",
	"zookeeper://db":                      "zookeeper://db:2181",
	"etcd://[::1]":                        "etcd://[::1]:2379",
	"mongodb://db":                        "mongodb://db:27017",
	"cql://db":                            "cql://db:9042",
	"kafka://db:":                         "kafka://db:9092",
	"redis+unix://:secret@/run/a%20b":     "redis+unix:///run/a%20b",
	"Postgres+Unix:///run/.s.PGSQL.5432":  "postgres+unix:///run/.s.PGSQL.5432",
	"file:ready":                          "file:ready",
	"file:///run/ready":                   "file:/run/ready",
	"file:/a\nb\xff":                      "file:/a?b?",
}

var mistakes = map[string]string{
	"":                             "exec:COMMAND LINE, notify",
	"secret":                       "accepted:",
	"secret://db":                  "accepted:",
	"user:secret@db":               "accepted:",
	"file:":                        "path is missing",
	"redis+unix://run/secret":      "whole path",
	"kafka+unix:///run/secret":     "accepted:",
	"tcp://db":                     "needs a port",
	"tcp://db:0":                   "needs a port",
	"tcp://db:65536":               "needs a port",
	"tcp://:80":                    "needs one host",
	"redis://::1":                  "HOST",
	"mongodb://a,b":                "needs one host",
	"redis://secret@db":            "colon must come before",
	"redis://:secret":              "malformed",
	"redis://:secret%zz@db":        "percent-encode",
	"redis://:secret word@db":      "percent-encode",
	"http://secret:12/secret@db":   "percent-encode",
	"redis://secret:12#secret@db":  "percent-encode",
	"redis://secret:12?secret@db":  "percent-encode",
	"http://db/?secret\r\nHost: a": "malformed",
	"postgres://secret%00@db":      "cannot contain",
}

func TestParse(t *testing.T) {
	for spec, name := range names {
		assert.Equal(t, name, mustParse(t, spec).String())
	}
	for spec, advice := range mistakes {
		_, err := Parse(spec)
		if assert.ErrorContains(t, err, advice, spec) {
			assert.NotContains(t, err.Error(), "secret")
		}
	}
}

func TestChecksCompare(t *testing.T) {
	assert.True(t, mustParse(t, "redis://db") == mustParse(t, "redis://db:6379"))
	assert.False(t, mustParse(t, "redis://:a@db") == mustParse(t, "redis://:b@db"))
}

func FuzzParse(f *testing.F) {
	for _, table := range []map[string]string{names, mistakes} {
		for spec := range table {
			f.Add(spec)
		}
	}
	f.Fuzz(func(t *testing.T, text string) {
		if check, err := Parse(text); err == nil {
			require.Regexp(t, `^[ -~]+$`, check.String())
		}
		// As a password, any text is either refused or hidden, and works once it is encoded.
		if check, err := Parse("http://user:" + text + "@db"); err == nil {
			require.Equal(t, "http://db:80", check.String())
		}
		encoded := strings.ReplaceAll(url.QueryEscape(text), "+", "%20")
		require.Equal(t, text, mustParse(t, "redis://:"+encoded+"@db").password)
	})
}
