package machine

import (
	"fmt"
	"slices"
)

// state is the state of one program.
type state uint8

const (
	waiting   state = iota // the program waits for its place in the start order, or for its dependencies to be ready
	preparing              // candor is doing the work before the spawn, such as checking and locking the data directory
	starting               // the program has been spawned and has yet to be ready, or a second candor below it holds the database down
	running                // the program has been ready
	stopping               // a stop has begun, and the tracked process (the database's server if known, else the spawned one) still lives
	draining               // the tracked process is gone, and the program's other processes are being stopped
	backoff                // the program has ended, and starts again at restartAt
	held                   // the program stays down until an administrator resumes it
	exited                 // the program has ended, and will not start again by itself
)

func (s state) String() string {
	return [...]string{"waiting", "preparing", "starting", "running", "stopping", "draining", "backoff", "held", "exited"}[s]
}

// transitions lists, for each state, the states that may follow it.
var transitions = [...][]state{
	waiting:   {preparing, held, exited},
	preparing: {starting, backoff, held, exited},
	starting:  {running, stopping, draining},
	running:   {starting, stopping, draining},
	stopping:  {draining},
	draining:  {backoff, held, exited},
	backoff:   {waiting, held, exited},
	held:      {waiting, exited},
	exited:    {waiting, held},
}

// transition is the only place where a program's state changes. An illegal transition is a bug in
// candor. The supervisor's loop recovers from the panic, and goes on forwarding signals until the program ends.
func (p *program) transition(to state) {
	if to != p.state && !slices.Contains(transitions[p.state], to) {
		panic(fmt.Sprintf("%s cannot go from %s to %s", p.cfg.Name, p.state, to))
	}
	p.state = to
	if !p.hasRun() {
		p.run = nil
	}
}

// active reports whether the program has been spawned, and nothing has begun to end it.
func (p *program) active() bool { return p.state == starting || p.state == running }

// trackedAlive reports whether the tracked process lives, or is still to appear in the pid file.
func (p *program) trackedAlive() bool { return p.active() || p.state == stopping }

// inStop reports whether the program's processes are being stopped, so that p.run.stop is set.
func (p *program) inStop() bool { return p.state == stopping || p.state == draining }

// hasRun reports whether the program has been spawned and has not ended yet, so that p.run is set.
func (p *program) hasRun() bool { return p.active() || p.inStop() }

// phase is the state of the container. It only moves forward.
type phase uint8

const (
	open        phase = iota // programs start and restart
	closingDown              // nothing starts any more, and the programs are stopped in reverse order
	sweeping                 // every program has ended, and the processes that belonged to none are stopped
	finished                 // the container's exit code has been decided, and further events are ignored
)
