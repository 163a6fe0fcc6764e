package machine

import (
	"fmt"
	"slices"
)

// state is where a program is in its life.
type state uint8

const (
	waiting   state = iota // for its turn, or for the programs that it comes after
	preparing              // the driver looks at files and volumes
	starting               // it has been spawned, or a nested candor has held it, and it has not been ready since
	running                // it has been ready
	stopping               // it has been asked to end, and its main process still lives
	draining               // its main process is gone, and others may be left
	backoff                // it has ended, and starts again at restartAt
	held                   // it stays down until an administrator resumes it
	exited                 // it has ended, and will not start again by itself
)

func (s state) String() string {
	return [...]string{"waiting", "preparing", "starting", "running", "stopping", "draining", "backoff", "held", "exited"}[s]
}

// moves lists, for each state, those that may follow it.
var moves = [...][]state{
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

// transition is the only place where a program's state changes. An illegal move is a bug in
// candor. The driver survives the panic, and goes on forwarding signals until the program ends.
func (p *program) transition(to state) {
	if to != p.state && !slices.Contains(moves[p.state], to) {
		panic(fmt.Sprintf("%s cannot go from %s to %s", p.cfg.Name, p.state, to))
	}
	p.state = to
	if !p.hasProcesses() {
		p.run = nil
	}
}

// undisturbed reports whether the program runs, and nothing has begun to end it.
func (p *program) undisturbed() bool { return p.state == starting || p.state == running }

// mainLives reports whether the main process lives, or is still to appear in the pid file.
func (p *program) mainLives() bool { return p.undisturbed() || p.state == stopping }

// ending reports whether the program's run has a stop.
func (p *program) ending() bool { return p.state == stopping || p.state == draining }

// hasProcesses reports whether the program has a run.
func (p *program) hasProcesses() bool { return p.undisturbed() || p.ending() }
