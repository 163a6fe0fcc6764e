package probes

import (
	"context"
	"os"
	"sync"
)

// pendingStats maps each path to its *pendingStat. Nothing can interrupt a stat on a hung volume,
// so later attempts wait for the pending one rather than each blocking a thread of its own.
var pendingStats sync.Map

type pendingStat struct {
	done chan struct{}
	err  error
}

var stat = os.Stat // Tests replace this with a stat that hangs.

// checkFile passes if path exists.
func checkFile(ctx context.Context, path string) Result {
	entry, alreadyPending := pendingStats.LoadOrStore(path, &pendingStat{done: make(chan struct{})})
	pending := entry.(*pendingStat)
	if !alreadyPending {
		go func() {
			_, pending.err = stat(path)
			pendingStats.Delete(path)
			close(pending.done)
		}()
	}
	select {
	case <-ctx.Done():
		return failure(ctx, ctx.Err())
	case <-pending.done:
	}
	if pending.err != nil {
		return failure(ctx, pending.err)
	}
	return healthy
}
