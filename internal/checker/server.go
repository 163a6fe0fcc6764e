package checker

import (
	"context"
	"fmt"
	"time"

	"github.com/candor-init/candor/internal/database"
	"github.com/candor-init/candor/internal/human"
	"github.com/candor-init/candor/internal/locate"
	"github.com/candor-init/candor/internal/model"
	"github.com/candor-init/candor/probes"
)

// askOwnServer makes an attempt at wherever the program's own server listens.
func (c *Checker) askOwnServer(ctx context.Context) probes.Result {
	address, found := c.Server.Address()
	if !found {
		return probes.Result{Detail: c.Server.Absence()}
	}
	probe, err := probes.Parse(database.Find(c.Program.Preset).Scheme + "://" + address.String())
	if err != nil {
		return probes.Result{Detail: err.Error()}
	}
	c.aimedAt.Store(new(probe.String()))
	result := probe.Run(ctx)
	switch {
	case result.State != probes.NoAnswer:
		c.Server.Learn(locate.Answered)
	case ctx.Err() != nil:
		c.Server.Learn(locate.TimedOut)
	default:
		c.Server.Learn(locate.Missed)
	}
	return result
}

// movedTo returns the name of a check that has found its server elsewhere than its own name says, or "".
func (c *Checker) movedTo(check model.Check) string {
	if name := c.aimedAt.Load(); check.FindsServer && name != nil && *name != check.Name {
		return *name
	}
	return ""
}

// hintAfter is longer than most servers take to open their port, and shorter than most people's patience.
const hintAfter = 20 * time.Second

// firstAnswer watches for a check that never gets an answer, which is more often aimed wrong than slow.
type firstAnswer struct {
	since time.Time
	over  bool
}

// hint returns what to tell the user, once at most.
func (f *firstAnswer) hint(program string, check model.Check, result model.Result) string {
	f.over = f.over || result.State != model.NoAnswer || check.Kind != model.ProbeCheck
	waited := time.Since(f.since)
	if f.over || waited < hintAfter {
		return ""
	}
	f.over = true
	advice := "correct the check's address, in --ready, --live or --db-address"
	if check.FindsServer {
		advice = "name its address with --db-address HOST:PORT, or use an exec: check if it has no TCP port; if this command is no server, add --ready none --live none"
	}
	return fmt.Sprintf("%s has not answered its check in %s (%s: %s). If it is still starting, wait. Otherwise %s",
		program, human.Duration(waited), result.Name(check), result.Detail, advice)
}
