package model

import (
	"cmp"
	"fmt"
	"time"

	"github.com/candor-init/candor/internal/text"
)

const (
	// highPercent of the container's memory limit counts as high use, so that a later kill of the container may have been an OOM kill.
	// It is well under 100 because a fast leak may take the remaining memory between the last sample and the kill.
	highPercent = 80
	// highPercentOfNode of the node's memory counts as high use for a container with no limit. It is lower, as the node is shared.
	highPercentOfNode = 50
	// growthHorizon is how far ahead growth is projected, to see whether it reaches the limit.
	growthHorizon = 10 * time.Second
)

// MemorySample is the container's unreclaimable memory at one time. Sizes are in bytes. It is saved to disk as JSON.
// On cgroup v2 an OOM kill takes candor along with the database, so the last sample is the only evidence of one.
type MemorySample struct {
	// At is when Used was measured. It may be long ago, because a new sample is made only when use changes by 1% of the Ceiling.
	At   time.Time `json:"at"`
	Used uint64    `json:"used"`
	// Limit is the container's memory limit. If it has none, NodeSize is the memory of the whole node.
	Limit    uint64 `json:"limit,omitempty"`
	NodeSize uint64 `json:"node_size,omitempty"`
	// Used rose by Grew bytes during the span Over, which ended at At. Grew and Over are zero once memory use has stopped growing.
	Grew uint64        `json:"grew,omitempty"`
	Over time.Duration `json:"over_ns,omitempty"`

	// Largest is the process that uses the most memory. It and OutlivedOOMKills are zero unless memory use is near the limit.
	Largest ProcessMemory `json:"largest,omitzero"`
	// OutlivedOOMKills is the kernel's count of OOM kills on the whole node, read at a time after which this container was still
	// running. If the container dies later, an OOM kill can be the cause only if the count has risen above this number.
	OutlivedOOMKills uint64 `json:"outlived_oom_kills,omitempty"`
}

// ProcessMemory is one process of the container, with the unreclaimable memory that it has in use.
type ProcessMemory struct {
	Name string `json:"name"`
	PID  int    `json:"pid"`
	Size uint64 `json:"size"`
}

// Ceiling is the most memory that the container could use. It is never zero.
func (s MemorySample) Ceiling() uint64 { return cmp.Or(s.Limit, s.NodeSize, 1) }

func (s MemorySample) Headroom() uint64 { return s.Ceiling() - min(s.Ceiling(), s.Used) }

func (s MemorySample) Percent() float64 { return 100 * float64(s.Used) / float64(s.Ceiling()) }

// RunningOut reports whether memory use is high or growing fast, so that an OOM kill could have followed.
func (s MemorySample) RunningOut() bool { return s.High() || s.GrowingFast() }

func (s MemorySample) High() bool {
	if s.Limit == 0 {
		return s.Percent() >= highPercentOfNode
	}
	return s.Percent() >= highPercent
}

// GrowingFast reports whether memory use would reach the limit within 10 s at its present rate.
// Growth by less than a tenth of the Ceiling does not count, since any one allocation is steep for a moment.
func (s MemorySample) GrowingFast() bool {
	return s.Grew > 0 && s.Grew >= s.GrowthForRate() && float64(s.Grew)*growthHorizon.Seconds() >= float64(s.Headroom())*s.Over.Seconds()
}

// MinChange is the least change in Used that is worth a new sample.
func (s MemorySample) MinChange() uint64 { return max(1, s.Ceiling()/100) }

// GrowthForRate is how many bytes of the latest growth the sampler looks back over, to compute Grew and Over. A tenth of the Ceiling is
// large enough to even out single allocations, and small enough that the rate is a recent one.
func (s MemorySample) GrowthForRate() uint64 { return s.Ceiling() / 10 }

// String gives the figures as a clause: "its memory was 91.2 MiB of 96.0 MiB (95%) at 10:02:11Z, up 9.8 MiB in 12s".
func (s MemorySample) String() string {
	figure := fmt.Sprintf("%s of %s (%.0f%%)", text.Bytes(s.Used), text.Bytes(s.Limit), s.Percent())
	if s.Limit == 0 {
		figure = fmt.Sprintf("%s (no limit; the node has %s)", text.Bytes(s.Used), text.Bytes(s.NodeSize))
	}
	clause := fmt.Sprintf("its memory had been %s, and not growing, since %s", figure, text.TimeOfDay(s.At))
	if s.Grew > 0 {
		clause = fmt.Sprintf("its memory was %s at %s, up %s in %s", figure, text.TimeOfDay(s.At), text.Bytes(s.Grew), text.Duration(s.Over))
	}
	if s.Largest.PID != 0 {
		const longestName = 32
		clause += fmt.Sprintf(", and the largest process was %s (pid %d, %s)", text.SafeLine(s.Largest.Name, longestName), s.Largest.PID, text.Bytes(s.Largest.Size))
	}
	return clause
}

// Note returns a sentence on memory use for the Kubernetes termination message, which candor writes in advance in case it is killed. It
// is "" unless memory is running out. It suggests an OOM kill only if the container has a limit and mayBlameOOM is set. The caller
// clears mayBlameOOM if candor would survive an OOM kill, or during a stop, when a kill more likely means that time ran out.
func (s MemorySample) Note(mayBlameOOM bool) string {
	switch {
	case !s.RunningOut():
		return ""
	case s.Limit == 0 || !mayBlameOOM:
		return "When last sampled, " + s.String() + "."
	case s.Grew == 0:
		return "Possibly out of memory: " + s.String() + "."
	}
	return "Probably out of memory: " + s.String() + "."
}
