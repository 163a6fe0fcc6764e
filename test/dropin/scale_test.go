//go:build servers

package dropin

import (
	"bufio"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/candor-init/candor/test/testkit/container"
)

func TestTwoHundredPrograms(t *testing.T) {
	t.Parallel()
	var text string
	var order []string
	for i := range 200 {
		name := fmt.Sprintf("p%d", i*37%200) // so that neither names nor places give the order
		order = append(order, name)
		text = fmt.Sprintf("[program:%s]\ncommand=sleep 999\npriority=%d\nstartsecs=0\nstopwaitsecs=999\nstdout_logfile=$DIR/%[1]s.log\n", name, i) + text
	}
	s := newSite(t, text)
	c := s.candor(t, "CANDOR_MAIN="+order[0])
	started := func() []string { return matches(c.OutputSoFar(), `candor: started (\w+)`) }
	c.Until("all having started", func() bool { return len(started()) == 200 })
	require.Equal(t, order, started())

	output, code := s.ctl(c, "restart all")
	require.Equal(t, 0, code, output)
	c.Until("all having started again", func() bool { return len(started()) == 400 })
	require.Equal(t, order, started()[200:])
	output, _ = s.ctl(c, "status")
	require.Equal(t, 200, strings.Count(output, " RUNNING "))

	before, asked := len(c.OutputSoFar()), time.Now()
	c.Stop()
	c.RequireEnding(0, "stopped")
	var want []string
	for _, name := range slices.Backward(order) {
		want = append(want, "stopping "+name, "stopped: "+name)
	}
	log := c.Output()[before:]
	slices.Reverse(order)
	require.Equal(t, order, matches(log, `candor: stopping (\w+)`))
	// Helpers hold up the main program for 5 s in all. If a busy machine takes longer, the rest are signalled together.
	patienceEnds := asked.Add(5 * time.Second).UTC().Format("2006-01-02T15:04:05.000Z")
	inTurn, _ := slices.BinarySearch(matches(log, `^(\S+) \w+ candor: stop\S+ \w+`)[:400], patienceEnds)
	require.Equal(t, want[:inTurn], matches(log, `candor: (stop\S+ \w+)`)[:inTurn])
}

func TestAFloodOfOutputLosesNoLineAndTakesNoMemory(t *testing.T) {
	t.Parallel()
	const width = 127
	lines := container.Rounds(96<<20, 1<<30) / (width + 1)
	s := newSite(t, fmt.Sprintf(`
[program:flood]
command=sh -c 'echo up $$ >&2; %s; seq -f %%%%0%d.0f %d; echo written >&2; exec sleep 999'
stdout_logfile=$DIR/out
stdout_logfile_maxbytes=10MB
stdout_logfile_backups=200
`, container.WaitFor("$DIR/go"), width, lines))
	c := s.candor(t)
	c.AwaitDB()
	memory := func() int {
		kB, err := strconv.Atoi(matches(container.Read(fmt.Sprintf("/proc/%d/status", c.PID())), `^RssAnon:\s+(\d+)`)[0])
		require.NoError(t, err)
		return kB
	}
	before := memory()
	peak := before
	s.touch(t, "go")
	c.Until("all being written", func() bool {
		peak = max(peak, memory())
		return strings.Contains(c.OutputSoFar(), "written")
	})
	require.Equal(t, 0, c.Stop())
	t.Logf("private memory: %d kB before, at most %d kB", before, peak)
	if !container.Race() {
		require.Less(t, peak-before, 4<<10) // the heap levels off about 2.5 MiB up, once the collector has begun to run
	}

	next, files := 1, 0
	for backup := 200; backup >= 0; backup-- {
		file, err := os.Open(strings.TrimSuffix(s.path("out."+strconv.Itoa(backup)), ".0"))
		if err != nil {
			continue
		}
		for scanner := bufio.NewScanner(file); scanner.Scan(); next++ {
			if number, _ := strconv.Atoi(scanner.Text()); number != next || len(scanner.Bytes()) != width {
				t.Fatalf("line %d of the output reads %q in %s", next, scanner.Text(), file.Name())
			}
		}
		require.NoError(t, file.Close())
		files++
	}
	require.Equal(t, lines, next-1)
	require.Equal(t, lines*(width+1)/(10<<20)+1, files)
}
