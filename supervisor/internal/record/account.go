package record

import (
	"fmt"
	"time"

	"github.com/candor-init/candor/exitcode"
	"github.com/candor-init/candor/internal/database"
	"github.com/candor-init/candor/internal/model"
	"github.com/candor-init/candor/internal/text"
)

// Account is all that candor has learnt about an ending, beyond its reason.
type Account struct {
	Cause model.Cause
	// Advice is set where the cause's usual advice would mislead.
	Advice    string
	Quote     database.Quote
	LastLines []string
	// Guessed means that the cause rests on the volume alone.
	Guessed bool
	Volume  *model.Volume
	// User is who the server runs as, if that is known.
	User *uint32

	// RefusedStop means that the server said that it would not stop.
	RefusedStop bool
	StopTook    time.Duration
	// FailingCheck is a check that had been failing, with its result.
	FailingCheck string
}

// Evidence tells an ending in candor's own words, and so holds nothing of the server's output.
func (a Account) Evidence(ending exitcode.Ending) string {
	s := ending.Story.Event + "." + ending.Story.Notes
	switch clause := a.clause(ending); {
	case clause == "":
	case EndedByItself(ending.Reason):
		s = ending.Story.Event + ": " + clause + "." + ending.Story.Notes
	default:
		s += " It seems that " + clause + "."
	}
	if a.RefusedStop {
		s += " It had refused to stop, because it could not save."
	}
	switch {
	case a.Cause != model.DiskFull && a.Volume.Full():
		s += fmt.Sprintf(" %s has %s.", a.Volume.Name(), a.Volume.Space())
	case a.FailingCheck != "":
		s += " It had been failing its check " + text.Line(a.FailingCheck, 160) + "."
	}
	if a.StopTook > 0 {
		s += " The stop took " + text.Duration(a.StopTook) + "."
	}
	return text.Line(s, 1024)
}

// EndedByItself reports whether a failure of that kind is one whose cause only the server can tell.
func EndedByItself(reason exitcode.Reason) bool {
	return reason == exitcode.Failed || reason == exitcode.Signaled || reason == exitcode.UnexpectedExit
}

func (a Account) clause(ending exitcode.Ending) string {
	switch a.Cause {
	case model.DiskFull:
		return a.fullDisk()
	case model.Permission:
		return "its user or its permissions are wrong" + a.ownership()
	case model.CorruptData:
		return "its data is damaged"
	case model.WrongVersion:
		return "it has met files of another version"
	case model.BadConfig:
		return "its settings are wrong"
	case model.PortInUse:
		return "its port is taken"
	case model.Locked:
		return "another process holds its lock"
	case model.Cluster:
		return "it is not a member of its cluster, or cannot reach or join it"
	case model.FileLimit:
		return "its limit on open files is too low"
	case model.HeapExhausted:
		if ending.Reason != exitcode.OOM {
			return "its Java heap is exhausted"
		}
	case model.Crash:
		if !ending.Story.SaysCrash {
			return "it crashed"
		}
	}
	return ""
}

func (a Account) fullDisk() string {
	switch v := a.Volume; {
	case v == nil:
		return "the disk is full"
	case v.HasRoom():
		return fmt.Sprintf("a disk or a quota is full (though %s has %s)", v.Name(), v.Space())
	case a.Guessed:
		return fmt.Sprintf("the disk is full (%s, %s), which is probably why", v.Name(), v.Space())
	default:
		return fmt.Sprintf("the disk is full (%s, %s)", v.Name(), v.Space())
	}
}

func (a Account) ownership() string {
	v := a.Volume
	if v == nil || a.Advice != "" { // Such advice is about something else, such as a port.
		return ""
	}
	if v.ReadOnly {
		return " (" + v.Name() + " is on a read-only file system)"
	}
	text := fmt.Sprintf(" (%s belongs to uid %d, with mode %04o", v.Name(), v.Owner, v.Mode)
	if a.User != nil {
		text += fmt.Sprintf(", and it runs as uid %d", *a.User)
	}
	return text + ")"
}
