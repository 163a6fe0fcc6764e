package database

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/candor-init/candor/exitcode"
)

func TestALogIsReadForOneServerOnly(t *testing.T) {
	const (
		starts   = "45:M 01 Jan 2030 00:00:00.000 # Server initialized\n45:M 01 Jan 2030 00:00:00.001 * Ready to accept connections\n"
		stopping = "45:M 01 Jan 2030 00:00:09.000 # User requested shutdown...\n"
		bye      = "45:M 01 Jan 2030 00:00:09.001 # Redis is now ready to exit, bye bye...\n"

		pgReady, pgStopping, pgDown = "LOG:  database system is ready to accept connections\n", "LOG:  received fast shutdown request\n", "LOG:  database system is shut down\n"
	)
	for name, c := range map[string]struct {
		db            *Database
		started       bool
		before, after string // its end
		want          exitcode.Shutdown
	}{
		"a shutdown":                       {&redis, false, starts + stopping + bye, "", exitcode.ShutdownClean},
		"all through a filter's buffer":    {&redis, false, "", starts + stopping + bye, exitcode.ShutdownClean},
		"a Sentinel's goodbye":             {&redis, false, starts + stopping, "44:X 01 Jan 2030 00:00:09.001 # Sentinel is now ready to exit, bye bye...\n", exitcode.ShutdownUnknown},
		"a successor's shutdown":           {&postgres, false, pgReady, pgReady + pgStopping + pgDown, exitcode.ShutdownFailed},
		"a successor's start":              {&postgres, false, pgReady + pgStopping, pgDown + pgReady, exitcode.ShutdownClean},
		"a predecessor's shutdown":         {&postgres, false, pgStopping + pgDown + pgReady, "", exitcode.ShutdownUnknown},
		"a failed start":                   {&postgres, false, "FATAL:  could not load pg_hba.conf\n" + pgDown, "", exitcode.ShutdownFailed},
		"a PANIC":                          {&postgres, false, pgReady + pgStopping + "LOG:  abnormal database system shutdown\n" + pgDown, "", exitcode.ShutdownFailed},
		"all but the last line pushed out": {&postgres, true, pgDown, "", exitcode.ShutdownClean},
	} {
		end := time.Now()
		var lines []LogLine
		for i, text := range []string{c.before, c.after} {
			for line := range strings.Lines(text) {
				lines = append(lines, LogLine{Text: line, At: end.Add(time.Duration(i))})
			}
		}
		assert.Equal(t, c.want, c.db.LogRules().Summarise(lines, ServerState{PID: 45, Started: c.started, EndedAt: end}).Shutdown, name)
	}
}
