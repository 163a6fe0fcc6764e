// Package ending reads from a pod's status how its containers ended, and turns a failure into an Event and back.
// It does no I/O. All the text that it returns is safe for a label or a terminal.
package ending

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/candor-init/candor/kubernetes/internal/text"
)

// ID tells one ending from every other, whenever and by whomever it is read.
type ID string

// Ending is the end of one run of a container, clean or not.
type Ending struct {
	ID        ID        `json:"id"`
	Reason    Reason    `json:"reason"`
	Cause     Cause     `json:"cause"`
	ExitCode  int32     `json:"exit_code"`
	StartedAt time.Time `json:"started_at,omitzero"`
	EndedAt   time.Time `json:"ended_at,omitzero"`
	Message   string    `json:"message"`
	// Quoted is the container's own text in the termination message. It may hold anything, so it is never copied into an Event.
	Quoted []string `json:"-"`
}

// Summary returns the reason and any cause, as in "failed (disk-full)".
func (e Ending) Summary() string {
	if e.Cause == "" {
		return string(e.Reason)
	}
	return fmt.Sprintf("%s (%s)", e.Reason, e.Cause)
}

// Advice says what to do next.
func (e Ending) Advice() string { return cmp.Or(adviceByCause[e.Cause], adviceByReason[e.Reason]) }

// RunbookURL is the address of the runbook's entry for the ending.
func (e Ending) RunbookURL() string { return runbook + "#" + cmp.Or(string(e.Cause), string(e.Reason)) }

// badSettingCode is candor's exit code when it refuses one of its own settings, which it does before it writes any message.
const badSettingCode = 125

// fromState returns false for a state that tells of no ending, or of none that is worth counting.
func fromState(pod *corev1.Pod, container string, state *corev1.ContainerStateTerminated, underCandor bool) (Ending, bool) {
	// The kubelet makes up ContainerStatusUnknown for a container that it cannot find, as when a waiting pod is deleted.
	if state == nil || state.Reason == "ContainerStatusUnknown" {
		return Ending{}, false
	}
	identity := fmt.Appendln(nil, pod.UID, container, state.ContainerID, state.StartedAt.Unix(), state.FinishedAt.Unix())
	e := Ending{ID: ID(fmt.Sprintf("%.8x", sha256.Sum256(identity))), ExitCode: state.ExitCode, EndedAt: state.FinishedAt.UTC()}
	if state.StartedAt.Unix() > 0 { // a container that could not start has the year 1970
		e.StartedAt = state.StartedAt.UTC()
	}

	r, fromCandor := parseMessage(state.Message)
	switch {
	case fromCandor && r.reason.known():
		e.Reason, e.Cause, e.Message, e.Quoted = r.reason, r.cause, r.sentences, r.lastLines
	case state.ExitCode == 0:
		return Ending{}, false
	case fromCandor: // of a later release, perhaps
		e.Reason, e.Cause, e.Message, e.Quoted = Failed, r.cause, r.sentences, r.lastLines
	default:
		e.Reason, e.Cause, e.Message = inferFromKubelet(state, underCandor)
		e.Quoted = text.Lines(state.Message)
	}

	// The runtime says OOMKilled of a container that ever had an OOM kill, even one that the database survived weeks ago.
	// So the label does not overrule a candor that lived to see a clean ending, or to find the cause of the failure.
	candorKnowsBetter := !e.Reason.Failure() || e.Cause != "" && e.Reason != Unreported
	if state.Reason == "OOMKilled" && e.Reason != OOM && !candorKnowsBetter {
		e.Reason, e.Cause, e.Message = OOM, "", text.Line("out of memory, says the kubelet (OOMKilled); "+e.Message)
	}
	return e, true
}

// inferFromKubelet explains a failure that has no line of candor's in its termination message.
func inferFromKubelet(state *corev1.ContainerStateTerminated, underCandor bool) (Reason, Cause, string) {
	switch {
	case state.Reason == "StartError", state.Reason == "ContainerCannotRun":
		return SpawnFailed, "", "the container runtime could not start the command."
	case state.ExitCode == badSettingCode && underCandor:
		return Failed, BadConfig, "exit code 125 and no message: candor probably refused one of its own settings."
	}
	return Failed, "", fmt.Sprintf("exit code %d, and no message from candor.", state.ExitCode)
}
