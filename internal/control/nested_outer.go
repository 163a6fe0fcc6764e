package control

import (
	"encoding/json"
	"io"
	"net"
	"time"

	"github.com/candor-init/candor/exitcode"
	"github.com/candor-init/candor/internal/background"
	"github.com/candor-init/candor/internal/model"
	"github.com/candor-init/candor/internal/text"
)

// finishTimeout is the longest that an inner candor's exit waits for the outer one.
const finishTimeout = 5 * time.Second

// Report is one piece of an inner candor's news.
type Report struct {
	Programs []model.ProgramStatus `json:"programs,omitempty"`
	Started  *model.ProgramStart   `json:"started,omitempty"`
	Ended    *model.ProgramEnd     `json:"ended,omitempty"`
	Verdict  *exitcode.Ending      `json:"verdict,omitempty"`
	// Parting comes with a verdict that does not end the container: a daemon was shut down, and its caller goes on.
	Parting bool `json:"parting,omitempty"`
}

// Outer is the candor that this one reports to. Only Consult and Finish ever wait.
// A nil Outer stands for none, and its methods do nothing.
type Outer struct {
	pid      int
	reports  chan Report
	programs chan []model.ProgramStatus
	closed   chan struct{}
	daemon   bool // this candor is one
}

// join links to the candor with that pid.
func join(pid int) (*Outer, error) {
	conn, err := dialOuter(pid)
	if err != nil {
		return nil, err
	}
	outer := reportTo(conn)
	outer.pid = pid
	return outer, nil
}

func reportTo(conn net.Conn) *Outer {
	outer := &Outer{reports: make(chan Report, 4096), programs: make(chan []model.ProgramStatus, 1), closed: make(chan struct{})}
	go outer.send(conn)
	return outer
}

func (o *Outer) send(conn net.Conn) {
	defer close(o.closed)
	defer conn.Close()
	encoder := json.NewEncoder(conn)
	for {
		var report Report
		select {
		case report = <-o.reports:
		case report.Programs = <-o.programs:
		}
		if report.Verdict != nil && len(o.programs) > 0 {
			report.Programs = <-o.programs
		}
		if encoder.Encode(report) != nil {
			return
		}
		if report.Verdict != nil {
			_, _ = conn.Read(make([]byte, 1)) // the outer candor hangs up once it has acted
			return
		}
	}
}

// Report queues news, or drops it if the outer candor has long stopped listening.
func (o *Outer) Report(report Report) {
	if o == nil {
		return
	}
	select {
	case o.reports <- report:
	default:
	}
}

// Publish sends the programs' present states, in place of any not sent yet.
func (o *Outer) Publish(programs []model.ProgramStatus) {
	if o == nil {
		return
	}
	select {
	case <-o.programs:
	default:
	}
	o.programs <- programs
}

// Consult comes before a command that did not pass through the outer candor, such as supervisorctl's.
// That one has the pre-stop command and the data directory, and may refuse.
func (o *Outer) Consult(verb model.Verb, program string) error {
	// With no link, the outer candor would take the command for one of its own.
	if o == nil || verb == model.VerbSignal || background.IsClosed(o.closed) {
		return nil
	}
	return askOuter(o.pid, Request{Verb: verb, Program: program})
}

// Finish sends the verdict, and waits until it has arrived ahead of this process's exit.
func (o *Outer) Finish(verdict exitcode.Ending) {
	if o == nil {
		return
	}
	o.Report(Report{Verdict: &verdict, Parting: o.daemon && !verdict.Reason.Failure()})
	background.Await(o.closed, finishTimeout)
}

// ReportRefusal is for a candor that will start nothing. It has an outer one end
// the container, since the scripts in between may discard the exit code.
func ReportRefusal(name string, why error, code int) {
	pid := OuterPID()
	if pid == 0 {
		return
	}
	outer, _ := join(pid) // without the link, the exit code is all that can be done
	ending := exitcode.Policy{}.Decide(exitcode.Facts{
		Program: name, NeverStarted: true, Trigger: exitcode.Failed, Detail: why.Error(), Status: exitcode.Status{Code: code},
	})
	now := time.Now().UTC()
	ending.Program = name
	outer.Report(Report{Ended: &model.ProgramEnd{Last: true, Record: model.EndingRecord{
		Ending:   model.Ending{Program: name, Reason: ending.Reason, ExitCode: &code, StartedAt: now, EndedAt: now, Message: ending.Message},
		Evidence: text.Line(ending.Story.Event+"."+ending.Story.Notes, model.MaxMessage),
	}}})
	outer.Finish(ending)
}

// ReadReports hands over each report that an inner candor sends, and returns after its last.
func ReadReports(reports io.Reader, deliver func(Report)) {
	decoder := json.NewDecoder(reports)
	for {
		var report Report
		if decoder.Decode(&report) != nil {
			return
		}
		deliver(report)
		if report.Verdict != nil {
			return
		}
	}
}

// OLD PACKAGE COMMENT, to be folded in:
// Package nesting ties two candors together, when one runs below the other in the
// process tree, as when an entry point ends in supervisord and candor stands in for both.
//
// The inner one gives up what the outer one already does (yield.go), and reports its
// programs and its verdict (outer.go). The outer one shows and records them as its
// own (inner.go). Either may be of another release, so a Report only ever gains keys.
