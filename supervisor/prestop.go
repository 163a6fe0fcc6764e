package supervisor

import (
	"bufio"
	"context"
	"fmt"
	"io"

	"github.com/candor-init/candor/internal/model"
	"github.com/candor-init/candor/supervisor/internal/machine"
)

// runHook begins the pre-stop command that the machine has asked for.
func (l *loop) runHook(r *run) {
	ctx, cancel := context.WithCancel(r.ctx)
	r.killHook = cancel
	l.background.Go(func() {
		defer l.send(machine.HookDone{Run: r.id})
		l.preStop(ctx, r)
	})
}

// preStop runs the pre-stop command, whose output goes to candor's log. It runs off the loop.
func (l *loop) preStop(ctx context.Context, r *run) {
	logLines := func(output io.Reader) {
		lines := bufio.NewReaderSize(output, 1024)
		for {
			line, _, err := lines.ReadLine()
			if err != nil {
				return
			}
			l.log.Print(model.Info, r.cfg.Name, "pre-stop: "+string(line))
		}
	}
	err := l.runSideCommand(ctx, preStopCommand, r.cfg, r.cfg.Stop.PreStop, logLines)
	if err != nil && ctx.Err() == nil {
		l.trouble(model.PreStopErrors, r.cfg.Name, fmt.Sprintf("the pre-stop command failed, and the stop goes on without it: %v", err))
	}
}
