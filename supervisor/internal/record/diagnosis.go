package record

import (
	"fmt"
	"time"

	"github.com/candor-init/candor/exitcode"
	"github.com/candor-init/candor/internal/database"
	"github.com/candor-init/candor/internal/model"
	"github.com/candor-init/candor/internal/text"
)

// Diagnosis is what candor has found out about why a program ended, beyond the reason (what happened, such as failed or oom).
type Diagnosis struct {
	Cause model.Cause // what lay behind the ending, such as a full disk or a port in use
	// Advice is shown to the operator in place of candor's usual advice for Cause, where that would mislead. It is usually empty.
	Advice    string
	Quote     database.Quote // the line of the server's output that shows the cause
	LastLines []string       // the end of the server's output, without secrets
	// Guessed means that the cause was inferred from a full volume, and that the server did not state it.
	Guessed bool
	Volume  *model.Volume // the file system of the data directory, and the directory's owner and mode; nil if unknown
	UID     *uint32       // the user that the server runs as; nil if unknown

	// RefusedStop means that the server answered a stop signal by saying that it could not save, and kept running.
	RefusedStop bool
	StopTook    time.Duration
	// FailingCheck is the name and result of a health check that had been failing before the program ended.
	FailingCheck string
}

// Evidence returns the sentences that say how a program ended, and why. It quotes none of the server's output, which may hold users' data.
func (d Diagnosis) Evidence(ending exitcode.Ending) string {
	s := ending.Story.Event + "." + ending.Story.Notes
	switch clause := d.causeClause(ending); {
	case clause == "":
	case EndedByItself(ending.Reason):
		s = ending.Story.Event + ": " + clause + "." + ending.Story.Notes
	default:
		s += " It seems that " + clause + "."
	}
	if d.RefusedStop {
		s += " It had refused to stop, because it could not save."
	}
	switch {
	case d.Cause != model.DiskFull && d.Volume.Full():
		s += fmt.Sprintf(" %s has %s.", d.Volume.Name(), d.Volume.DescribeSpace())
	case d.FailingCheck != "":
		s += " It had been failing its check " + text.SafeLine(d.FailingCheck, 160) + "."
	}
	if d.StopTook > 0 {
		s += " The stop took " + text.Duration(d.StopTook) + "."
	}
	return text.SafeLine(s, 1024)
}

// EndedByItself reports whether a reason means that the program failed on its own, and was not stopped by candor or OOM-killed.
func EndedByItself(reason exitcode.Reason) bool {
	return reason == exitcode.Failed || reason == exitcode.Signaled || reason == exitcode.UnexpectedExit
}

// causeClause words the cause, as in "its port is taken". It returns "" if there is none, or if the ending's own text already says it.
func (d Diagnosis) causeClause(ending exitcode.Ending) string {
	switch d.Cause {
	case model.DiskFull:
		return d.diskFullClause()
	case model.Permission:
		return "its user or its permissions are wrong" + d.ownership()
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

func (d Diagnosis) diskFullClause() string {
	switch v := d.Volume; {
	case v == nil:
		return "the disk is full"
	case v.HasRoom():
		return fmt.Sprintf("a disk or a quota is full (though %s has %s)", v.Name(), v.DescribeSpace())
	case d.Guessed:
		return fmt.Sprintf("the disk is full (%s, %s), which is probably why", v.Name(), v.DescribeSpace())
	default:
		return fmt.Sprintf("the disk is full (%s, %s)", v.Name(), v.DescribeSpace())
	}
}

// ownership describes the data directory's owner and mode, to follow a permission error.
func (d Diagnosis) ownership() string {
	v := d.Volume
	// A permission error comes with Advice only if it is not about the data directory: "bind: Permission denied" is about a port.
	if v == nil || d.Advice != "" {
		return ""
	}
	if v.ReadOnly {
		return " (" + v.Name() + " is on a read-only file system)"
	}
	s := fmt.Sprintf(" (%s belongs to uid %d, with mode %04o", v.Name(), v.Owner, v.Mode)
	if d.UID != nil {
		s += fmt.Sprintf(", and it runs as uid %d", *d.UID)
	}
	return s + ")"
}
