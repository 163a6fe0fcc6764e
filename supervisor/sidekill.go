package supervisor

import (
	"syscall"
	"time"

	"github.com/candor-init/candor/internal/background"
	"github.com/candor-init/candor/internal/linux"
	"github.com/candor-init/candor/internal/model"
)

// killTree ends a side command and all its descendants. It runs off the loop. It looks before it kills,
// because su and timeout put their child in another group, and only its parent may show whose it is.
func (l *loop) killTree(side *sideCommand) {
	const mostRounds = 10 // What outlasts them is stuck in the kernel, and becomes a leftover.
	for round := range mostRounds {
		found := make(chan bool, 1)
		if !l.post(killSeen{side, l.lookForSideCommands(), found}) || !<-found {
			return
		}
		time.Sleep(time.Millisecond << round)
	}
}

// lookForSideCommands returns candor's descendants, or none if /proc is too slow.
func (l *loop) lookForSideCommands() []model.Process {
	seen, _ := background.Within(&l.sideCommands.surveyor, time.Second, func() model.Snapshot { return linux.Snapshot(model.SnapshotQuery{}) })
	return seen.Processes
}

// killSeen has the loop kill what a survey shows of a side command, and answers whether there was any.
type killSeen struct {
	side  *sideCommand
	seen  []model.Process
	found chan<- bool
}

func (m killSeen) deliverTo(l *loop) {
	tree := m.side.treeIn(m.seen)
	l.kill(-m.side.pid, syscall.SIGKILL)
	for _, p := range tree {
		m.side.killed[p.PID] = true
		if p.PID == p.Group {
			l.kill(-int(p.Group), syscall.SIGKILL) // which also reaches what it has forked since the survey
		} else {
			l.kill(int(p.PID), syscall.SIGKILL)
		}
	}
	m.found <- len(tree) > 0
}
