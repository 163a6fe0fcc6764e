// Package why tells the person on call which databases have failed, why, and what to do.
package why

import (
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/candor-init/candor/kubernetes/internal/ending"
)

// Pod is what there is to say of one pod. Its JSON keys are promised to users.
type Pod struct {
	Namespace  string      `json:"namespace"`
	Name       string      `json:"pod"`
	Workload   string      `json:"workload"`
	Node       string      `json:"node,omitempty"`
	Blocked    *Obstacle   `json:"blocked,omitempty"`
	Containers []Container `json:"containers"`
	Warnings   []Warning   `json:"warnings,omitempty"` // newest first

	finished bool // it will never run again, or has gone
}

// Container is what there is to say of one container.
type Container struct {
	Name        string          `json:"container"`
	UnderCandor bool            `json:"under_candor"`
	State       State           `json:"state"`
	Restarts    int32           `json:"restarts"`
	Failures    []ending.Ending `json:"failures"` // newest first
	// CleanLoop is the last ending of a container that ends cleanly and is restarted all the same, as under a failing liveness probe
	// that bypasses candor. That is no failure to candor, but the database is down.
	CleanLoop *ending.Ending `json:"clean_loop,omitempty"`

	// These are about the ending that trouble returns.
	Next      string   `json:"next,omitempty"`
	Runbook   string   `json:"runbook,omitempty"`
	LastLines []string `json:"last_lines,omitempty"`
	NoLog     string   `json:"no_log,omitempty"` // why its log could not be read

	log *corev1.PodLogOptions // selects the log of the run that failed, if the kubelet may still have it
}

// trouble returns the latest ending that needs explaining, if there is one.
func (c Container) trouble() *ending.Ending {
	if c.CleanLoop == nil && len(c.Failures) > 0 {
		return &c.Failures[0]
	}
	return c.CleanLoop
}

// State is what a container does now: one of these, or another of the kubelet's reasons for waiting.
type State string

const (
	ready     State = "Ready"
	notReady  State = "NotReady"
	pending   State = "Pending"
	exited    State = "Exited" // in a pod that goes on, so it may be restarted
	crashLoop State = "CrashLoopBackOff"
	ended     State = "Ended"
	deleted   State = "Deleted"
)

// Warning is an Event about a pod from one of Kubernetes' own components.
type Warning struct {
	Reason  string    `json:"reason"`
	Message string    `json:"message"`
	At      time.Time `json:"at"`
}
