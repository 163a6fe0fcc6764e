package supervisor

import (
	"errors"
	"fmt"
	"io"

	"github.com/candor-init/candor/internal/control"
	"github.com/candor-init/candor/internal/model"
)

// yieldToOuter leaves to a candor further up the tree, if there is one, what that one does already.
func (l *loop) yieldToOuter() {
	outer, err := control.Yield(l.cfg)
	if err != nil {
		l.trouble(model.ControlErrors, "", fmt.Sprintf("cannot report to the outer candor (%v), so a failure here may not end the container", err))
	}
	l.outer = outer
}

// Join admits an inner candor.
func (c controls) Join(pid int) (listen func(io.Reader), err error) {
	admitted := make(chan bool, 1)
	if !c.loop.post(innerJoins{pid, admitted}) || !<-admitted {
		return nil, errors.New("it takes reports from one nested candor, and only while it runs a single command")
	}
	return func(reports io.Reader) {
		defer c.loop.post(innerLeft{})
		control.ReadReports(reports, func(report control.Report) { c.loop.post(innerReport(report)) })
	}, nil
}

// innerJoins asks whether a candor further down the tree may report to this one.
type innerJoins struct {
	pid      int
	admitted chan<- bool
}

func (m innerJoins) deliverTo(l *loop) {
	wrapper := l.programs.only()
	free := wrapper != nil && l.inner.PID() == 0
	m.admitted <- free
	if free {
		l.dispatch(l.inner.Join(m.pid, wrapper.cfg.Name))
	}
}

// innerReport is a piece of its news.
type innerReport control.Report

func (m innerReport) deliverTo(l *loop) {
	if m.Started != nil && m.Started.Main {
		l.terminationLog.StandsFor(m.Started.Open.Name)
	}
	for _, event := range l.inner.Hear(control.Report(m), l.recorder) {
		l.dispatch(event)
	}
}

// innerLeft says that it will send no more.
type innerLeft struct{}

func (innerLeft) deliverTo(l *loop) {
	gone := l.inner.Leave()
	l.countOOMKills()
	l.dispatch(gone)
}
