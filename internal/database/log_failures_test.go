package database

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/candor-init/candor/internal/model"
	"github.com/candor-init/candor/signals"
)

// failure is a file of testdata/failures: the fault that was caused, how the
// real server then ended, the model-labelled cause, perhaps a part of the quote, an empty line, and all its output.
type failure struct {
	name    string
	db      *Database
	death   Failure
	want    model.Cause
	inQuote string
	output  string
}

func loadFailures(t testing.TB) []failure { return loadAtLeast(t, 50, "testdata/failures/") }

func loadAtLeast(t testing.TB, count int, dir string) (failures []failure) {
	paths, err := filepath.Glob(dir + "*/*.txt")
	require.NoError(t, err)
	require.GreaterOrEqual(t, len(paths), count)
	for _, path := range paths {
		content, err := os.ReadFile(path)
		require.NoError(t, err)
		header, output, _ := strings.Cut(string(content), "\n\n")
		f := failure{name: strings.TrimPrefix(path, dir), db: Recognise(filepath.Base(filepath.Dir(path)), nil), output: output}
		for line := range strings.SplitSeq(header, "\n") {
			if name, ok := strings.CutPrefix(line, "ending: signal "); ok {
				f.death.Signal, err = signals.Parse(name)
				require.NoError(t, err)
			}
			if quote, ok := strings.CutPrefix(line, "quote: "); ok {
				f.inQuote = quote
			}
			f.death.ExitedZero = f.death.ExitedZero || line == "ending: exit 0"
			if label, ok := strings.CutPrefix(line, "cause: "); ok && label != "none" {
				f.want = model.Cause(label)
			}
		}
		failures = append(failures, f)
	}
	return failures
}

// read takes the whole output as printed just before the end, so no line is ruled out by its age.
func (f failure) read(output string) Finding { return f.readAged(output, 0) }

func (f failure) readAged(output string, age time.Duration) Finding {
	var tail Tail
	_, _ = tail.Stream().Write([]byte(output))
	f.death.At = time.Now()
	lines := tail.Lines(time.Time{})
	for i := range lines {
		lines[i].At = f.death.At.Add(-age)
	}
	return f.db.LogRules().FindCause(lines, f.death)
}

func (f failure) quote(line string) Quote { return Quoter{Rules: f.db.LogRules()}.Quote(line) }

// fallback is what Kubernetes keeps under FallbackToLogsOnError: 80 lines or 2048 bytes, whichever is less.
func fallback(output string) string {
	lines := strings.SplitAfter(output, "\n")
	output = strings.Join(lines[max(0, len(lines)-81):], "")
	return output[max(0, len(output)-2048):]
}

func TestRealFailuresGetTheirCause(t *testing.T) {
	var caused, right, causeless, inFallback int
	for _, f := range loadFailures(t) {
		found := f.read(f.output)
		quote := f.quote(found.Line)
		t.Logf("%s: %s: %s\n%s", f.name, found.Cause, quote.Redacted, quote.Known)
		assert.NotContains(t, quote.Redacted, "hunter2", f.name)
		assert.Contains(t, quote.Redacted, f.inQuote, f.name)
		if found.Cause != "" {
			assert.Equal(t, f.want, found.Cause, "%s: a wrong cause", f.name)
		}
		if f.want == "" {
			causeless++
			continue
		}
		caused++
		if found.Cause == f.want {
			right++
		} else {
			t.Logf("MISSED %s", f.name)
		}
		// The fallback gets the point if any line in it names the cause, not only the best.
		f.death.Signal = 0
		if f.read(fallback(f.output)).Cause == f.want {
			inFallback++
		}
	}
	t.Logf("right in %d of %d, where the fallback shows the cause in %d; %d more have no cause to find", right, caused, inFallback, causeless)
	assert.GreaterOrEqual(t, right*100, caused*90)
}

// The files of testdata/excerpts start just before the first error, since these servers begin by listing every setting or step.
// Some have their stack traces cut short.
func TestExcerptsGetTheirCause(t *testing.T) {
	for _, f := range loadAtLeast(t, 30, "testdata/excerpts/") {
		found := f.read(f.output)
		quote := f.quote(found.Line)
		t.Logf("%s: %s: %s\n%s", f.name, found.Cause, quote.Redacted, quote.Known)
		assert.NotContains(t, quote.Known, "hunter2", f.name)
		switch f.name {
		case "cassandra/full-at-start.txt":
			f.want = "" // it reports a fault in a mapped file, which has other causes too
		case "opensearch/es9.2-corrupt.txt":
			f.want = "" // the exception lies beyond the 2 KiB that candor keeps of a line
		}
		assert.Equal(t, f.want, found.Cause, f.name)
		// Their shutdown hooks flush and close for many seconds after the error.
		if strings.Contains(strings.ToLower(f.output), "shut") {
			assert.Equal(t, f.want, f.readAged(f.output, 30*time.Second).Cause, "%s, with a slow end", f.name)
		}
	}
}

func FuzzFailure(f *testing.F) {
	for i, failure := range loadFailures(f) {
		f.Add(failure.output[max(0, len(failure.output)-600):], uint16(i), uint8(i), uint8(failure.death.Signal))
	}
	f.Fuzz(func(t *testing.T, output string, split uint16, db, signal uint8) {
		var whole, pieces Tail
		_, _ = whole.Stream().Write([]byte(output))
		stream, cut := pieces.Stream(), min(int(split), len(output))
		_, _ = stream.Write([]byte(output[:cut]))
		_, _ = stream.Write([]byte(output[cut:]))
		signs, death := All[int(db)%len(All)].LogRules(), Failure{At: time.Now(), Signal: syscall.Signal(signal % 32)}
		found := signs.FindCause(whole.Lines(time.Time{}), death)
		require.Equal(t, found, signs.FindCause(pieces.Lines(time.Time{}), death), "how the output was split must not matter")
		if death.Signal == syscall.SIGKILL {
			require.Contains(t, []model.Cause{"", model.HeapExhausted}, found.Cause)
		}
		if found.Cause != "" && !IsCrash(death.Signal) {
			require.NotEmpty(t, found.Line, "a cause needs evidence")
		}
	})
}

func TestPatternsAreInLowerCase(t *testing.T) {
	for _, db := range All {
		signs := db.LogRules()
		patterns := slices.Concat(signs.Noise, signs.Details, signs.SessionErrors, signs.StoppedServing, signs.VagueErrors, signs.ErrorsWithoutLevel, signs.Fatal, signs.Recovered, signs.Resets, signs.Continued, signs.RefusesStop, signs.ClearsErrors, signs.FollowUps)
		for _, sign := range signs.Causes {
			patterns = append(patterns, sign.Lines...)
		}
		for _, pattern := range patterns {
			assert.Equal(t, strings.ToLower(pattern), pattern, "%s: it would never match", db.Name)
		}
	}
}
