package database

import (
	"fmt"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/candor-init/candor/internal/model"
)

var testSigns = LogRules{
	Causes:       []CauseRule{{Cause: model.CorruptData, Lines: Patterns{"bad page"}}, {Cause: model.Crash, Lines: Patterns{"got signal"}}, {Lines: Patterns{"no ring"}, Advice: "Do without."}},
	ClearsErrors: Patterns{"was killed"},
	FollowUps:    Patterns{"^hint: "},
	Noise:        Patterns{"statement: "},
	Details:      Patterns{"detail: "},
	Fatal:        Patterns{"giving up"},
	Recovered:    Patterns{"ready again"},
	Resets:       Patterns{"resetting"},

	SessionErrors:  Patterns{"in a session"},
	StoppedServing: Patterns{"shut down"},
}

func TestWhichLineIsBlamed(t *testing.T) {
	const full, heap = "ERROR write: No space left on device", "java.lang.OutOfMemoryError: Java heap space"
	end := time.Now()
	// A line may begin with how long before the end it came.
	for name, c := range map[string]struct {
		signs   *LogRules
		output  string
		signal  syscall.Signal
		healthy time.Duration
		reset   bool
		want    Finding
	}{
		"a prompt error":                    {output: full, want: Finding{Cause: model.DiskFull, Line: full}},
		"one far above the end":             {output: full + strings.Repeat("\nframe", 3000), want: Finding{Cause: model.DiskFull, Line: full}},
		"an old one":                        {output: "10s|" + full + "\nbye"},
		"an old one, then a slow death":     {output: "41s|" + full + "\n40s|giving up", want: Finding{Cause: model.DiskFull, Line: full}},
		"an old one, long before that":      {output: "50s|" + full + "\n40s|giving up", want: Finding{Line: "giving up"}},
		"one that a check outlived":         {output: "41s|" + full + "\n40s|giving up", healthy: 5 * time.Second},
		"one that the server got over":      {output: full + "\nready again"},
		"one in a client's statement":       {output: "statement: " + full},
		"one in a warning":                  {output: "[Warning] chmod: Permission denied"},
		"one in a warning's stack trace":    {output: "WARN retrying\njava.io.IOException: Too many open files"},
		"a script's, before a server's":     {output: "chmod: Operation not permitted\nFATAL: odd", want: Finding{Line: "FATAL: odd"}},
		"a script's, in colour":             {output: "\x1b[31mmkdir: Permission denied\x1b[0m", want: Finding{Cause: model.Permission, Line: "mkdir: Permission denied"}},
		"a result and its cause":            {output: "ERROR bad page\n" + full, want: Finding{Cause: model.DiskFull, Line: full}},
		"an error before KILL":              {output: full, signal: syscall.SIGKILL, want: Finding{Line: full}},
		"an error before a segfault":        {output: full, signal: syscall.SIGSEGV, want: Finding{Cause: model.Crash, Line: full}},
		"an error before a caught one":      {output: full + "\ngot signal 11", want: Finding{Cause: model.Crash, Line: "got signal 11"}},
		"an error before an abort":          {output: full + "\ngot signal 6", signal: syscall.SIGABRT, want: Finding{Cause: model.DiskFull, Line: full}},
		"an error inside a crash report":    {output: "got signal 6\n" + full, want: Finding{Cause: model.Crash, Line: "got signal 6"}},
		"an abort with a reason":            {output: "giving up: odd\ngot signal 6", signal: syscall.SIGABRT, want: Finding{Line: "giving up: odd"}},
		"a panic on purpose":                {output: "panic: odd", want: Finding{Line: "panic: odd"}},
		"a panic that is a bug":             {output: "panic: runtime error: x", want: Finding{Cause: model.Crash, Line: "panic: runtime error: x"}},
		"an old CPU":                        {signal: syscall.SIGILL, want: Finding{Advice: oldCPUAdvice}},
		"an old CPU, as a shell tells it":   {output: "a.sh: line 3: 9 Illegal instruction", want: Finding{Line: "a.sh: line 3: 9 Illegal instruction", Advice: oldCPUAdvice}},
		"a silent bus error":                {signal: syscall.SIGBUS},
		"a line with its own advice":        {output: "ERROR no ring: Permission denied", want: Finding{Line: "ERROR no ring: Permission denied", Advice: "Do without."}},
		"a fatal line, then a slow wrapper": {output: "9s|FATAL: No space left on device\nbye", want: Finding{Cause: model.DiskFull, Line: "FATAL: No space left on device"}},
		"an own one, then a slow wrapper":   {output: "9s|bad page\nbye", want: Finding{Cause: model.CorruptData, Line: "bad page"}},
		"a session's fatal line":            {output: "20s|ready again\n9s|FATAL: No space left on device"},
		"an answer after a colon":           {output: "ERROR odd:\n  because:\n  so\nbye", want: Finding{Line: "ERROR odd:\n  because:\n  so"}},
		"a hint":                            {output: full + "\nhint: look\nbye", want: Finding{Cause: model.DiskFull, Line: full + "\nhint: look"}},
		"the first error of a dying server": {output: "ERROR odd\nERROR so\nERROR giving up", want: Finding{Line: "ERROR odd"}},
		"a call that a filter forbids":      {output: "Fatal: no thread: Operation not permitted", want: Finding{Line: "Fatal: no thread: Operation not permitted"}},
		"a traced command":                  {output: "+ psql -v ON_ERROR_STOP=1 -c 'Permission denied'"},
		"an error, then a successor":        {output: full + "\n-1s|ready again", healthy: -5 * time.Second, want: Finding{Cause: model.DiskFull, Line: full}},
		"a reset that is noticed late":      {output: full + "\nresetting\nready again", reset: true, want: Finding{Cause: model.DiskFull, Line: full}},
		"one before an earlier reset":       {output: full + "\nresetting\nready again\nresetting\nready again", reset: true},
		"a reset, then another end":         {output: full + "\nresetting\nready again"},
		"a successor's error":               {output: "-9s|" + full},
		"a script's, before a named cause":  {output: "chown: Operation not permitted\nbad page", want: Finding{Cause: model.CorruptData, Line: "bad page"}},
		"a script's, before the shell's":    {output: "chown: Operation not permitted\nsh: 1: x: not found", want: Finding{Line: "sh: 1: x: not found"}},
		"a chown that ends a script":        {output: "chown: Operation not permitted\nINFO bye", want: Finding{Cause: model.Permission, Line: "chown: Operation not permitted"}},
		"a chown that a script ignores":     {output: "chown: Operation not permitted\nX must be set", want: Finding{Line: "X must be set"}},
		"the detail of a client's line":     {output: "statement: x\ndetail: failing row"},
		"the detail of another":             {output: "FATAL: odd\ndetail: bad page", want: Finding{Cause: model.CorruptData, Line: "detail: bad page"}},
		"a session's, at the start":         {output: "bad page in a session", want: Finding{Cause: model.CorruptData, Line: "bad page in a session"}},
		"a session's, once it serves":       {output: "ready again\nbad page in a session"},
		"a session's, once a check passed":  {output: "bad page in a session", healthy: 5 * time.Second},
		"a session's, at the next start":    {output: "ready again\nshut down\nbad page in a session", want: Finding{Cause: model.CorruptData, Line: "bad page in a session"}},
		"one before a sign of no cause":     {output: full + "\nERROR bad page was killed", want: Finding{Line: "ERROR bad page was killed"}},
		"one after a sign of no cause":      {output: "child was killed\n" + full, want: Finding{Cause: model.DiskFull, Line: full}},
		"one before a successor's sign":     {output: full + "\n-1s|child was killed", want: Finding{Cause: model.DiskFull, Line: full}},
		"an init script's statement":        {output: "psql:a.sql:1: ERROR:  permission denied for x", want: Finding{Line: "psql:a.sql:1: ERROR:  permission denied for x"}},
		"an exception of C++": {
			output: "terminate called after throwing\n what(): Too many open files", signal: syscall.SIGABRT,
			want: Finding{Cause: model.FileLimit, Line: "terminate called after throwing\n what(): Too many open files"},
		},
		"a silent abort":                   {signal: syscall.SIGABRT, want: Finding{Cause: model.Crash}},
		"a JVM's banner":                   {signs: &GenericRules, output: heap, signal: syscall.SIGKILL, want: Finding{Cause: model.HeapExhausted, Line: heap}},
		"that banner from what is no JVM":  {output: heap, signal: syscall.SIGKILL, want: Finding{Line: heap}},
		"that banner inside a logged line": {signs: &GenericRules, output: "INFO created /" + heap, signal: syscall.SIGKILL},
		"a JVM with no thread to be had": {
			signs: &GenericRules, output: "java.lang.OutOfMemoryError: unable to create native thread",
			want: Finding{Line: "java.lang.OutOfMemoryError: unable to create native thread"},
		},
	} {
		var lines []LogLine
		for text := range strings.SplitSeq(c.output, "\n") {
			line := LogLine{text, end}
			if age, rest, ok := strings.Cut(text, "|"); ok {
				ago, err := time.ParseDuration(age)
				require.NoError(t, err)
				line = LogLine{rest, end.Add(-ago)}
			}
			lines = append(lines, line)
		}
		death, signs := Failure{At: end, Signal: c.signal, Reset: c.reset}, &testSigns
		if c.healthy != 0 {
			death.LastHealthy = end.Add(-c.healthy)
		}
		if c.signs != nil {
			signs = c.signs
		}
		assert.Equal(t, c.want, signs.FindCause(lines, death), name)
	}
}

func texts(lines []LogLine) (list []string) {
	for _, line := range lines {
		list = append(list, line.Text)
	}
	return list
}

func TestATailKeepsStreamsApartAndItsSizeBounded(t *testing.T) {
	var tail Tail
	stdout, stderr := tail.Stream(), tail.Stream()
	fmt.Fprint(stdout, "one ")
	fmt.Fprint(stderr, "two\n")
	fmt.Fprint(stdout, "line\n")
	for range 1000 {
		fmt.Fprint(stdout, strings.Repeat("x", 64<<10))
	}
	assert.Equal(t, []string{"two", "one line", strings.Repeat("x", maxLineBytes/2)}, texts(tail.Lines(time.Time{})))

	for i := range 200000 {
		fmt.Fprintln(stderr, i)
	}
	lines := tail.Lines(time.Time{})
	assert.Equal(t, "199999", lines[len(lines)-2].Text)
	assert.Greater(t, len(lines), 10000)
	assert.Less(t, cap(tail.older)+cap(tail.newer), 3*bufferSize)
	assert.Empty(t, tail.Lines(time.Now().Add(time.Second)))
}
