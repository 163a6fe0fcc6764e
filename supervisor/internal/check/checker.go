package check

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/candor-init/candor/internal/background"
	"github.com/candor-init/candor/internal/model"
	"github.com/candor-init/candor/internal/text"
	"github.com/candor-init/candor/probes"
)

const (
	// Until a program is first ready, the wait between attempts grows from the one to the other.
	firstDelay    = 50 * time.Millisecond
	startingDelay = time.Second
	// slack lets an attempt give its own account of a timeout.
	slack = 100 * time.Millisecond
)

// Checker checks one run of one program. Its functions are called from many goroutines.
type Checker struct {
	Program *model.Program
	// Ready is closed when the run is first ready.
	Ready  <-chan struct{}
	Runner background.Runner
	// Report gets each result, with the check's index in Program.Checks.
	Report func(check int, result model.CheckResult)
	Warn   func(text string)
	// Own serves the check that has FindsServer.
	Own OwnServer
	// Activity, if set, takes a moment to find what the server is doing. It may find nothing.
	Activity func() string

	// AwaitAsker, if set, lets a check that leaves a mark on its server rest until somebody wants its result.
	AwaitAsker func(context.Context) (reported func())

	// The rest serves the kinds of check that need more than a connection.

	Exec        func(ctx context.Context, command []string) error
	InspectData func() probes.Result
	TryWrite    func() probes.Result
	Notify      *NotifySocket
}

// Start begins the checks, which end with ctx.
func (c *Checker) Start(ctx context.Context) {
	for i, check := range c.Program.Checks {
		wait := firstPass{program: c.Program.Name, check: check, since: time.Now()}
		hint := func(result model.CheckResult) {
			if text := wait.hint(result); text != "" {
				c.Warn(text)
			}
		}
		report := func(found probes.Result, timedOut bool) {
			result := model.CheckResult{State: model.CheckState(found.State), Detail: found.Detail, TimedOut: timedOut, MovedTo: c.Own.movedTo(check)}
			hint(result)
			c.Report(i, result)
		}
		if check.Kind == model.NotifyCheck {
			c.Runner.Go(func() { c.receiveNotifications(func(found probes.Result) { report(found, false) }, hint) })
		} else {
			c.Runner.Go(func() { c.repeat(ctx, check, report) })
		}
	}
}

// AwaitAnswer asks the server over and over, and reports whether it answered before ctx ended.
func (c *Checker) AwaitAnswer(ctx context.Context) bool {
	for {
		for _, check := range c.Program.Checks {
			if check.Kind == model.ProbeCheck && c.attempt(probes.WithKeyring(ctx, c.keyring(check)), check).State != probes.NoAnswer {
				return true
			}
		}
		if !background.Sleep(ctx, firstDelay, nil) {
			return false
		}
	}
}

func (c *Checker) repeat(ctx context.Context, check model.Check, report func(found probes.Result, timedOut bool)) {
	interval, timeout := c.Program.CheckInterval, c.Program.CheckTimeout
	if check.Kind == model.DiskCheck {
		timeout = c.Program.Data.DiskTimeout
	}
	// An attempt that is stuck holds back the next, so that a hung volume costs one thread.
	var pending <-chan probes.Result
	excused := false
	keys := c.keyring(check)
	ctx = probes.WithKeyring(ctx, keys)
	// marks means that the server is well, and counts each attempt as an aborted connection.
	marks := false
	mayRest := c.AwaitAsker != nil && (!check.Live || !c.Program.ExitOnUnhealthy)
	var reported func()
	release := func() {
		if reported != nil {
			reported()
			reported = nil
		}
	}
	defer release()
	delay, early := firstDelay, c.Ready
	for background.Sleep(ctx, min(delay, interval), early) {
		if marks && early == nil && mayRest {
			if reported = c.AwaitAsker(ctx); ctx.Err() != nil {
				return
			}
		}
		delay = min(2*delay, startingDelay)
		if background.IsClosed(c.Ready) {
			delay, early = interval, nil
		}
		began, clock := time.Now(), new(background.Clock)
		clock.SetAlarm(clock.Now().Add(timeout + slack))
		if pending == nil || len(pending) > 0 {
			pending = c.begin(ctx, check, timeout)
		}
		result, finished := background.AwaitUnpaused(ctx, clock, pending)
		if finished {
			pending = nil
		} else {
			result.Detail = c.describeStuck(check, timeout)
		}
		if marks = result.State == probes.Serving && keys.Spent(); marks {
			delay = interval
		}
		// A pause may have used up the attempt's time, which says nothing about the server. The next
		// attempt counts in any case, or a machine that stalls all the time would never get a result.
		excused = !excused && finished && result.State == probes.NoAnswer && clock.Paused() > 0
		timedOut := result.State == probes.NoAnswer && time.Since(began) >= timeout
		if !excused && check.Live && timedOut {
			result.Detail += c.describeActivity(check)
		}
		if !excused && ctx.Err() == nil {
			report(result, timedOut)
			release()
		}
	}
}

// begin starts one attempt, and returns where its result will be.
func (c *Checker) begin(ctx context.Context, check model.Check, timeout time.Duration) <-chan probes.Result {
	result := make(chan probes.Result, 1)
	c.Runner.Go(func() {
		ctx, cancel := context.WithTimeout(ctx, timeout)
		defer cancel()
		found := c.attempt(ctx, check)
		if missed(ctx, found) {
			probes.KeyringOf(ctx).Reset() // the next server there may have other accounts
		}
		result <- found
	})
	return result
}

func (c *Checker) attempt(ctx context.Context, check model.Check) probes.Result {
	switch check.Kind {
	case model.DataCheck:
		return c.InspectData()
	case model.DiskCheck:
		return c.TryWrite()
	case model.ExecCheck:
		if err := c.Exec(ctx, check.Command); err != nil {
			return probes.Result{Detail: err.Error()}
		}
		return probes.Result{State: probes.Serving}
	}
	if check.FindsServer {
		return c.Own.ask(ctx)
	}
	probe, _ := probes.Parse(check.Spec) // the settings were refused if this fails
	return probe.Run(ctx)
}

// describeActivity tells a hung server from a busy or a throttled one, once it has been ready.
func (c *Checker) describeActivity(check model.Check) string {
	if c.Activity == nil || check.Kind.OfVolume() || !background.IsClosed(c.Ready) {
		return ""
	}
	found := make(chan string, 1)
	if !c.Runner.Within(time.Second, func() { found <- c.Activity() }) {
		return "" // /proc can hang with the server's volume
	}
	activity := <-found
	if activity == "" {
		return ""
	}
	return "; it was " + activity
}

func (c *Checker) describeStuck(check model.Check, timeout time.Duration) string {
	switch check.Kind {
	case model.DiskCheck:
		return fmt.Sprintf("a write and fsync in %s has not finished in %s (--disk-timeout); the volume may hang", c.Program.Data.Dir, text.Duration(timeout))
	case model.DataCheck:
		return fmt.Sprintf("%s has not answered in %s; the volume may hang", cmp.Or(c.Program.Data.Dir, "the data directory"), text.Duration(timeout))
	}
	return "no result in " + text.Duration(timeout)
}

// OLD PACKAGE COMMENT, to be folded in:
// Package checker makes the attempts of a program's checks, each check on a goroutine
// of its own, and reports the results. What they mean is for the state machine to say.
