package exitcode_test

import (
	"strings"
	"syscall"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/require"

	"github.com/candor-init/candor/exitcode"
)

func list(text string) exitcode.List {
	l, err := exitcode.ParseList(text)
	if err != nil {
		panic(err)
	}
	return l
}

func TestDecide(t *testing.T) {
	type (
		policy = exitcode.Policy
		facts  = exitcode.Facts
	)
	code := func(n int) exitcode.Status { return exitcode.Status{Code: n} }
	kill := exitcode.Status{Signal: syscall.SIGKILL}
	stop := func(status exitcode.Status, killed string) facts {
		return facts{Status: status, Trigger: exitcode.Stopped, StopSignals: []syscall.Signal{syscall.SIGTERM}, Killed: killed}
	}
	mapping, err := exitcode.ParseMap("KILL=9, 1-5=0, failed=99")
	require.NoError(t, err)
	for name, c := range map[string]struct {
		policy
		facts
		reason exitcode.Reason
		code   int
		says   string
	}{
		"ok code":                      {policy{OK: list("0,2")}, facts{Status: code(2)}, exitcode.Completed, 0, "code 2"},
		"0 that is not ok":             {policy{OK: list("2")}, facts{}, exitcode.Failed, 1, "code 0"},
		"stop code unasked":            {policy{Stop: list("1")}, facts{Status: code(1)}, exitcode.Failed, 1, "exited with code 1"},
		"stop code asked":              {policy{Stop: list("1")}, stop(code(1), ""), exitcode.Stopped, 0, "asked to stop"},
		"another signal's code":        {policy{}, stop(code(130), ""), exitcode.Failed, 130, "130 usually means SIGINT; candor did not send one"},
		"a set-up that the stop cut":   {policy{}, facts{Status: code(143), Trigger: exitcode.Stopped, StopSignals: []syscall.Signal{syscall.SIGTERM}, UnfinishedSetup: "/data"}, exitcode.Failed, 143, "SIGTERM; candor had sent one for the stop"},
		"a cut set-up that exits 0":    {policy{}, facts{Trigger: exitcode.Stopped, UnfinishedSetup: "/data"}, exitcode.Failed, 1, "during a requested stop. The first-time set-up"},
		"someone else's KILL":          {policy{}, stop(kill, ""), exitcode.Signaled, 137, "during a requested stop"},
		"KILL with no cgroup":          {policy{}, facts{Status: kill}, exitcode.Signaled, 137, "no readable cgroup"},
		"KILL with a cgroup":           {policy{}, facts{Status: kill, MemoryKnown: true}, exitcode.Signaled, 137, "counted no OOM kill"},
		"own KILL":                     {policy{OOM: list("137")}, stop(kill, "db, late"), exitcode.StopTimeout, 137, "had to KILL db, late"},
		"own KILL after a failure":     {policy{}, stop(code(3), "tail"), exitcode.Failed, 3, "had to KILL tail"},
		"oom code":                     {policy{OOM: list("3")}, facts{Status: code(3)}, exitcode.OOM, 137, "--oom-codes"},
		"first reason stands":          {policy{}, facts{Trigger: exitcode.Unhealthy, Detail: "no answer", OOMKilled: true}, exitcode.Unhealthy, 69, "no answer"},
		"forwarded":                    {policy{}, facts{Status: code(129), Forwarded: []syscall.Signal{syscall.SIGHUP}}, exitcode.Failed, 129, "had forwarded one"},
		"unknown status":               {policy{}, facts{Status: exitcode.Status{Unknown: true}}, exitcode.Failed, 1, "could not be read"},
		"mapped signal":                {policy{Map: mapping}, facts{Status: kill}, exitcode.Signaled, 9, "Exit code 9 (mapped from 137)."},
		"first rule applies":           {policy{Map: mapping}, facts{Status: code(5)}, exitcode.Failed, 0, "mapped from 5"},
		"mapped reason":                {policy{Map: mapping}, facts{Status: code(6)}, exitcode.Failed, 99, "mapped from 6"},
		"a number is never a signal":   {policy{OK: list("9")}, facts{Status: kill}, exitcode.Signaled, 137, "SIGKILL"},
		"stop keeps its code":          {policy{KeepStopCode: true}, stop(code(143), ""), exitcode.Stopped, 143, "Exit code 143."},
		"unless it is a stop code":     {policy{KeepStopCode: true, Stop: list("143")}, stop(code(143), ""), exitcode.Stopped, 0, "Exit code 0."},
		"every ending keeps its code":  {policy{KeepCode: true}, facts{OOMKilled: true}, exitcode.OOM, 0, "out of memory"},
		"a server may not exit with 0": {policy{}, facts{Server: true}, exitcode.UnexpectedExit, 70, "nobody asked"},
	} {
		t.Run(name, func(t *testing.T) {
			ending := c.Decide(c.facts)
			require.Equal(t, c.reason, ending.Reason)
			require.Equal(t, c.code, ending.Code)
			require.Contains(t, ending.Message, c.says)
		})
	}
}

func TestBadListsAndMaps(t *testing.T) {
	for _, text := range []string{"", "1,", "256", "5-1", "-1", "1-", "crashed", "1.5"} {
		_, err := exitcode.ParseList(text)
		require.Error(t, err, text)
	}
	for _, text := range []string{"oom", "oom=", "oom=256", "=1", "oom=TERM"} {
		_, err := exitcode.ParseMap(text)
		require.Error(t, err, text)
	}
}

func FuzzPolicy(f *testing.F) {
	f.Add("0,1-5,TERM,oom", "oom=1,KILL=2", "postgres", uint8(3), uint8(0))
	f.Add("failed", "0-255=255", strings.Repeat("é\n", 900), uint8(0), uint8(9))
	f.Fuzz(func(t *testing.T, codes, rules, program string, code, sig uint8) {
		ok, _ := exitcode.ParseList(codes)
		mapping, mapErr := exitcode.ParseMap(rules)
		status := exitcode.Status{Code: int(code), Signal: syscall.Signal(sig % 65)}
		ending := exitcode.Policy{OK: ok, Map: mapping}.Decide(exitcode.Facts{Program: program, Status: status})
		require.True(t, strings.HasPrefix(ending.Message, "candor: "+string(ending.Reason)+":"))
		require.True(t, len(ending.Message) < 1024 && utf8.ValidString(ending.Message) && !strings.Contains(ending.Message, "\n"))
		require.True(t, ending.Code >= 0 && ending.Code <= 255)
		if mapErr != nil {
			require.Equal(t, ending.Reason.Failure(), ending.Code != 0)
		}
	})
}
