package check

import (
	"cmp"
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/candor-init/candor/internal/background"
	"github.com/candor-init/candor/internal/database"
	"github.com/candor-init/candor/internal/model"
	"github.com/candor-init/candor/internal/text"
	"github.com/candor-init/candor/probes"
)

const (
	// Until a program is first ready, the delay between attempts (executions of one health check) doubles
	// from firstDelay up to maxStartupDelay.
	firstDelay      = 50 * time.Millisecond
	maxStartupDelay = time.Second
	// timeoutMargin is how long after its timeout an attempt may take to return a result of its own, before it counts as stuck.
	timeoutMargin = 100 * time.Millisecond
)

// Checker runs a program's checks during one run (one start) of it. The functions in its fields are called from many goroutines.
type Checker struct {
	Program *model.Program
	// Ready is closed when the run is first ready.
	Ready  <-chan struct{}
	Runner background.Runner
	// Report gets each result, with the check's index in Program.Checks.
	Report func(check int, result model.CheckResult)
	Warn   func(text string)
	// OwnServer makes the attempts of a check that has FindsServer set, which goes to wherever the program's server listens.
	OwnServer OwnServer
	// Activity, if set, watches the server for a moment and says in a few words what it is doing, or returns "".
	Activity func() string
	// AwaitDemand, if set, blocks until a health probe or a metrics scrape wants a check's result. The caller must call reported
	// after it has passed that result to Report. Waiting for demand keeps attempts rare on a MariaDB with no usable account, which
	// counts each one as an aborted connection.
	AwaitDemand func(context.Context) (reported func())

	// Exec runs the command of an exec check.
	Exec func(ctx context.Context, command []string) error
	// InspectData makes one attempt of the data check (is the data directory intact?), and TryWrite of the disk check (can it be written?).
	InspectData, TryWrite func() model.CheckResult
	// Notify is the socket of a notify check, which waits for the program to send READY=1, as under systemd.
	Notify *NotifySocket
}

// Start begins the checks, which end with ctx.
func (c *Checker) Start(ctx context.Context) {
	for i, check := range c.Program.Checks {
		hints := hinter{program: c.Program.Name, check: check, since: time.Now()}
		warnIfSlow := func(result model.CheckResult) {
			if hint := hints.hint(result); hint != "" {
				c.Warn(hint)
			}
		}
		report := func(result model.CheckResult) {
			result.MovedTo = c.OwnServer.movedTo(check)
			warnIfSlow(result)
			c.Report(i, result)
		}
		if check.Kind == model.NotifyCheck {
			c.Runner.Go(func() { c.receiveNotifications(report, warnIfSlow) })
		} else {
			c.Runner.Go(func() { c.poll(ctx, check, report) })
		}
	}
}

// AwaitAnswer polls the server until it gives any answer, and reports whether it did so before ctx ended.
func (c *Checker) AwaitAnswer(ctx context.Context) bool {
	for {
		for _, check := range c.Program.Checks {
			if check.Kind == model.ProbeCheck && c.attempt(ctx, check, c.newKeyring(check)).State != model.NoAnswer {
				return true
			}
		}
		if !background.Sleep(ctx, firstDelay, nil) {
			return false
		}
	}
}

// poll makes attempts of one check until ctx ends, and reports their results.
func (c *Checker) poll(ctx context.Context, check model.Check, report func(model.CheckResult)) {
	interval, timeout := c.Program.CheckInterval, c.Program.CheckTimeout
	if check.Kind == model.DiskCheck {
		timeout = c.Program.Data.DiskTimeout
	}
	keyring := c.newKeyring(check)
	// A liveness check under --on-unhealthy exit never waits in AwaitDemand, since it has to notice a hang even if nobody asks.
	mayRunOnDemand := c.AwaitDemand != nil && (!check.Live || !c.Program.ExitOnUnhealthy)
	answerDemand := func() {}
	defer func() { answerDemand() }()

	var (
		pending   <-chan model.CheckResult // the unfinished attempt; only one runs at a time, so a hung volume costs one thread
		discarded bool                     // The last result was dropped because the container was paused.
		noLogin   bool                     // The server is a MariaDB that serves, but counts each attempt as an aborted connection.
	)
	delay, becomesReady := firstDelay, c.Ready // becomesReady is nil once the run has been ready.
	for background.Sleep(ctx, min(delay, interval), becomesReady) {
		if noLogin && becomesReady == nil && mayRunOnDemand {
			if answerDemand = sync.OnceFunc(c.AwaitDemand(ctx)); ctx.Err() != nil {
				return
			}
		}
		delay = min(2*delay, maxStartupDelay)
		if background.IsClosed(c.Ready) {
			delay, becomesReady = interval, nil
		}

		began, clock := time.Now(), new(background.PauseAwareClock)
		clock.SetDeadline(clock.Now().Add(timeout + timeoutMargin))
		if pending == nil || len(pending) > 0 { // Start afresh unless an attempt is still stuck. A late result is stale, and is dropped.
			pending = c.startAttempt(ctx, check, keyring, timeout)
		}
		result, finished := background.ReceiveBeforeDeadline(ctx, clock, pending)
		if finished {
			pending = nil
		} else {
			result.Detail = c.describeStuck(check, timeout)
		}
		if noLogin = result.State == model.Serving && keyring.Exhausted(); noLogin {
			delay = interval
		}

		// Discard a failure during which the container was paused (`docker pause`), since it says nothing about the server.
		// Never discard two in a row, or a host that stalls all the time would report nothing.
		if discarded = !discarded && finished && result.State == model.NoAnswer && clock.TotalPaused() > 0; discarded {
			continue
		}
		result.TimedOut = result.State == model.NoAnswer && time.Since(began) >= timeout
		if check.Live && result.TimedOut {
			result.Detail += c.describeActivity(check)
		}
		if ctx.Err() == nil {
			report(result)
			answerDemand()
		}
	}
}

// startAttempt runs one attempt in the background, and returns the channel that will get its result.
func (c *Checker) startAttempt(ctx context.Context, check model.Check, keyring *probes.Keyring, timeout time.Duration) <-chan model.CheckResult {
	done := make(chan model.CheckResult, 1)
	c.Runner.Go(func() {
		ctx, cancel := context.WithTimeout(ctx, timeout)
		defer cancel()
		result := c.attempt(ctx, check, keyring)
		if foundNoServer(ctx, result) {
			keyring.Reset() // The next server at that address may have other accounts.
		}
		done <- result
	})
	return done
}

func (c *Checker) attempt(ctx context.Context, check model.Check, keyring *probes.Keyring) model.CheckResult {
	switch check.Kind {
	case model.DataCheck:
		return c.InspectData()
	case model.DiskCheck:
		return c.TryWrite()
	case model.ExecCheck:
		if err := c.Exec(ctx, check.Command); err != nil {
			return model.CheckResult{Detail: err.Error()}
		}
		return model.CheckResult{State: model.Serving}
	}
	if check.FindsServer {
		return c.OwnServer.ask(ctx, keyring)
	}
	parsed, _ := probes.Parse(check.Spec) // The spec was validated with the settings.
	return keyring.Run(ctx, parsed)
}

// newKeyring returns the accounts that a check may try on a MariaDB. Only candor's built-in check for the database gets the passwords
// from the container's environment, since a check that the user wrote may go to any server.
func (c *Checker) newKeyring(check model.Check) *probes.Keyring {
	p, server := c.Program, &c.OwnServer.Launch
	presetReady := check.Ready && p.Effective.From("ready") == model.FromPreset
	presetLive := check.Live && p.Effective.From("live") == model.FromPreset
	if !presetReady && !presetLive && !check.FindsServer {
		return &probes.Keyring{}
	}
	return &probes.Keyring{Server: server, DataDir: database.Find(p.Preset).DataDir(server.Args, server.Environ, p.Data.Dir)}
}

// describeActivity returns a clause for the detail of a timeout, which tells a hung server from a busy or a throttled one.
// It returns "" until the run has been ready.
func (c *Checker) describeActivity(check model.Check) string {
	if c.Activity == nil || check.Kind.OfVolume() || !background.IsClosed(c.Ready) {
		return ""
	}
	// Activity reads /proc, which can block if the server's volume hangs.
	activity, _ := background.CallWithTimeout(&background.SerialCaller{Runner: c.Runner}, time.Second, c.Activity)
	if activity == "" {
		return ""
	}
	return "; it was " + activity
}

// describeStuck returns the detail for an attempt that has not returned by its timeout.
func (c *Checker) describeStuck(check model.Check, timeout time.Duration) string {
	dir, duration := c.Program.Data.Dir, text.Duration(timeout)
	switch check.Kind {
	case model.DiskCheck:
		return fmt.Sprintf("a write and fsync in %s has not finished in %s (--disk-timeout); the volume may hang", dir, duration)
	case model.DataCheck:
		return fmt.Sprintf("%s has not answered in %s; the volume may hang", cmp.Or(dir, "the data directory"), duration)
	}
	return "no result in " + duration
}
