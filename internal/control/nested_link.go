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

// A candor is nested if it descends from another, the outer candor, as when candor is PID 1 and also replaces the supervisord that
// the entry point runs. The nested candor's final ending is the reason, exit code and message with which it exits.

// finalEndingTimeout is how long an exiting nested candor waits for the outer candor to act on the nested candor's final ending.
const finalEndingTimeout = 5 * time.Second

// Report is one message from a nested candor to the outer candor, which is among its ancestors in the process tree.
type Report struct {
	Programs []model.ProgramStatus `json:"programs,omitempty"`
	Started  *model.ProgramStart   `json:"started,omitempty"`
	Ended    *model.ProgramEnd     `json:"ended,omitempty"`
	// FinalEnding is the ending with which the nested candor exits. It is in the last report.
	FinalEnding *exitcode.Ending `json:"verdict,omitempty"`
	// ContainerGoesOn tells the outer candor not to end the container on FinalEnding. It is set if the nested candor ran as a daemon
	// and was shut down cleanly, as when an entry point runs supervisord only while it creates the database.
	ContainerGoesOn bool `json:"parting,omitempty"`
}

// OuterLink is a nested candor's connection to the outer one. Sending reports and states never blocks.
// A nil pointer stands for no outer candor, and its methods do nothing.
type OuterLink struct {
	pid      int
	reports  chan Report
	programs chan []model.ProgramStatus // holds only the newest unsent status of the nested candor's programs
	closed   chan struct{}              // closed once the connection has ended
	isDaemon bool                       // this candor runs as a daemon
}

// joinOuter asks the candor with that pid to accept this candor's reports.
func joinOuter(pid int) (*OuterLink, error) {
	conn, err := dial(pid)
	if err != nil {
		return nil, err
	}
	if _, err := roundTrip(conn, pid, Request{Join: true}); err != nil {
		_ = conn.Close()
		return nil, err
	}
	return startLink(conn, pid), nil
}

func startLink(conn net.Conn, pid int) *OuterLink {
	outer := &OuterLink{
		pid: pid, closed: make(chan struct{}),
		reports: make(chan Report, 4096), programs: make(chan []model.ProgramStatus, 1),
	}
	go outer.writeReports(conn)
	return outer
}

func (o *OuterLink) writeReports(conn net.Conn) {
	defer close(o.closed)
	defer conn.Close()
	encoder := json.NewEncoder(conn)
	for {
		var report Report
		select {
		case report = <-o.reports:
		case report.Programs = <-o.programs:
		}
		if report.FinalEnding != nil && len(o.programs) > 0 {
			report.Programs = <-o.programs
		}
		if encoder.Encode(report) != nil {
			return
		}
		if report.FinalEnding != nil {
			_, _ = conn.Read(make([]byte, 1)) // The outer candor hangs up once it has acted on the final ending.
			return
		}
	}
}

// Send queues a report. It drops the report if the queue is full, which means that the outer candor has stopped reading.
func (o *OuterLink) Send(report Report) {
	if o == nil {
		return
	}
	select {
	case o.reports <- report:
	default:
	}
}

// SendStates queues the programs' current states, in place of any that have not been sent yet.
func (o *OuterLink) SendStates(programs []model.ProgramStatus) {
	if o == nil {
		return
	}
	select {
	case <-o.programs:
	default:
	}
	o.programs <- programs
}

// PrepareAdminRequest tells the outer candor that this candor is about to stop or start a program, as for `supervisorctl stop`.
// The outer candor can then first run its --pre-stop command or check the data directory. An error means that it refuses the request.
func (o *OuterLink) PrepareAdminRequest(verb model.Verb, program string) error {
	// Once the connection has ended, the outer candor would apply the request to its own programs, so it is not asked.
	if o == nil || verb == model.VerbSignal || background.IsClosed(o.closed) {
		return nil
	}
	response, err := askPID(o.pid, Request{Verb: verb, Program: program})
	if response.NestedPID == 0 {
		// The outer candor sets NestedPID whenever it has considered the request. Without that, the request did not get through,
		// as when this candor runs as another user, and that does not count as a refusal.
		return nil
	}
	return err
}

// SendFinalEnding sends this candor's final ending, and waits for the outer candor to act on it before this process exits.
func (o *OuterLink) SendFinalEnding(ending exitcode.Ending) {
	if o == nil {
		return
	}
	o.Send(Report{FinalEnding: &ending, ContainerGoesOn: o.isDaemon && !ending.Reason.Failure()})
	background.WaitClosed(o.closed, finalEndingTimeout)
}

// ReportStartFailure tells an outer candor, if there is one, that this candor will start nothing because of an error.
// The outer candor then ends the container. This candor's exit code is not enough, since the script that started it may discard the code.
func ReportStartFailure(name string, startErr error, code int) {
	pid := OuterPID()
	if pid == 0 {
		return
	}
	outer, _ := joinOuter(pid) // If this fails, outer is nil and only the exit code reports the error.
	ending := exitcode.Policy{}.Decide(exitcode.Facts{
		Program: name, NeverStarted: true, Trigger: exitcode.Failed, Detail: startErr.Error(), Status: exitcode.Status{Code: code},
	})
	now := time.Now().UTC()
	ending.Program = name
	outer.Send(Report{Ended: &model.ProgramEnd{Last: true, Record: model.EndingRecord{
		Ending:   model.Ending{Program: name, Reason: ending.Reason, ExitCode: &code, StartedAt: now, EndedAt: now, Message: ending.Message},
		Evidence: text.SafeLine(ending.Story.Event+"."+ending.Story.Notes, model.MaxMessage),
	}}})
	outer.SendFinalEnding(ending)
}

// ReadReports calls deliver with each report that a nested candor sends, and returns after the last.
func ReadReports(reports io.Reader, deliver func(Report)) {
	decoder := json.NewDecoder(reports)
	for {
		var report Report
		if decoder.Decode(&report) != nil {
			return
		}
		deliver(report)
		if report.FinalEnding != nil {
			return
		}
	}
}
