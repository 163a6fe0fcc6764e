package model

import (
	"fmt"
	"time"

	"github.com/candor-init/candor/exitcode"
	"github.com/candor-init/candor/internal/text"
)

// A program's ending is "unreported" if candor itself was killed, as by SIGKILL, and so could not record how the program ended. The
// candor in the next container infers one of these causes from the saved OpenContainer.
const (
	ProbableOOM         Cause = "probable-oom"
	KilledWhileStopping Cause = "killed-while-stopping"
	NodeRestarted       Cause = "node-restarted"
	UnknownCause        Cause = "unknown"
)

// OpenContainer describes a running container, and is saved to disk with the History. candor removes it before an orderly exit, so the
// next container finds it only after an unreported ending, and uses it to explain that ending.
type OpenContainer struct {
	Programs   []OpenRun    `json:"programs"`
	Node       NodeEvidence `json:"node"` // the node's boot id and count of OOM kills when this record was last saved
	StoppingAt time.Time    `json:"stopping_at,omitzero"`
	StopDetail string       `json:"stop_detail,omitempty"` // a few words on the stop that began at StoppingAt
	// StopRefusal is the line of output, if any, in which the database refused to stop, as Redis does when it cannot save its data.
	StopRefusal string `json:"stop_refusal,omitempty"`

	// Memory is the last sample of the container's memory use, which is stored in a file of its own. It is zero if there is none.
	Memory MemorySample `json:"-"`
}

// OpenRun is a program that has started and has no final ending recorded yet.
type OpenRun struct {
	Name       string    `json:"name"`
	StartedAt  time.Time `json:"started_at"`
	NeverReady bool      `json:"never_ready,omitempty"` // it has ready checks, and has not passed them
	SettingUp  bool      `json:"setting_up,omitempty"`  // the image's entry point script is creating a new database
}

// NodeEvidence is kernel state of the host that outlives a container. A change from one container to the next hints at what killed the
// first: a new BootID means a reboot, and a higher OOMKills may mean an OOM kill.
type NodeEvidence struct {
	BootID   string `json:"boot_id"`
	OOMKills uint64 `json:"oom_kills"` // in all containers of the node
}

// RecordUnreported records and returns an unreported ending for each program that the last container recorded no final ending for.
func (s *History) RecordUnreported(now time.Time, node NodeEvidence) []Ending {
	container := s.Container
	if container == nil {
		return nil
	}
	s.Container = nil
	inferred, evidence := container.explain(node)
	refused := inferred == KilledWhileStopping && container.StopRefusal != ""
	if inferred == ProbableOOM {
		s.OOMKills++
	}
	var endings []Ending
	for _, open := range container.Programs {
		inferred, evidence := open.explainWithSetup(inferred, evidence)
		record := EndingRecord{
			Ending:     Ending{Program: open.Name, Reason: exitcode.Unreported, Cause: inferred, StartedAt: open.StartedAt, EndedAt: now.UTC()},
			Evidence:   fmt.Sprintf("the container that ran %s from %s was killed with no chance to report. %s", open.Name, open.StartedAt.Format(time.RFC3339), evidence),
			NeverReady: open.NeverReady, RefusedStop: refused,
		}
		if refused {
			record.Quote = container.StopRefusal
		}
		record = s.CompleteEnding(record)
		s.RecordEnding(record)
		endings = append(endings, record.Ending)
	}
	return endings
}

// explain infers what killed the container, by comparing its last record with the node as it is now.
func (c *OpenContainer) explain(now NodeEvidence) (Cause, string) {
	comparable := c.Node.BootID != "" && now.BootID != ""
	oomKills := max(c.Node.OOMKills, c.Memory.OutlivedOOMKills)
	switch {
	case comparable && c.Node.BootID != now.BootID:
		return NodeRestarted, "The boot id has changed: the node restarted, or the volume moved to another node."
	case comparable && c.Memory.RunningOut() && now.OOMKills > oomKills:
		return ProbableOOM, fmt.Sprintf("Probably out of memory: %s. The node's count of OOM kills then rose from %d to %d.", c.Memory, oomKills, now.OOMKills)
	case !c.StoppingAt.IsZero() && c.StopRefusal != "":
		return KilledWhileStopping, fmt.Sprintf("It had been asked to stop at %s, but refused because it could not save, so more time would not have helped.",
			text.TimeOfDay(c.StoppingAt))
	case !c.StoppingAt.IsZero():
		return KilledWhileStopping, fmt.Sprintf("It had been stopping since %s (%s), so the grace period is probably too short.",
			text.TimeOfDay(c.StoppingAt), c.StopDetail)
	case !comparable:
		return UnknownCause, "/proc gives no evidence of the cause."
	case now.OOMKills > oomKills && c.Memory.At.IsZero():
		return UnknownCause, "The node has counted an OOM kill, but that may be any container's, and this one left no sample of its own memory."
	case now.OOMKills > oomKills:
		// This container was not near its own limit, but the pod's limit, which all its containers share, may have run out. candor
		// cannot tell: a container cannot see its pod's cgroup, and the limit that it sees as its own may be the whole pod's.
		return UnknownCause, fmt.Sprintf("The node has counted an OOM kill, but %s. The kill may be another container's. It may be this container's "+
			"if a limit that it shares, such as the pod's, ran out first, or if it took the rest in one burst.", c.Memory)
	}
	return UnknownCause, "Probably not out of memory (the node's count of OOM kills is unchanged), and no stop had begun: something sent KILL, unless the state directory had stopped taking writes."
}

// explainWithSetup extends the explanation of an unreported ending, if the program was creating a new database then.
// The cause becomes SetupInterrupted, unless it is an OOM kill or a restart of the node.
func (o OpenRun) explainWithSetup(inferred Cause, evidence string) (Cause, string) {
	if !o.SettingUp {
		return inferred, evidence
	}
	if inferred == UnknownCause || inferred == KilledWhileStopping {
		inferred = SetupInterrupted
	}
	return inferred, "Its first-time set-up was under way, and did not finish. " + evidence
}
