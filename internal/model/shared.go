package model

import (
	"sync"
	"sync/atomic"
	"time"
)

// Component names a part of candor whose errors are counted.
type Component uint8

const (
	SignalErrors Component = iota
	LogErrors
	HistoryErrors
	TerminationLogErrors
	PreStopErrors
	HTTPErrors
	ControlErrors
	VolumeErrors
	InternalErrors
	components // the number of components
)

func (c Component) String() string {
	return [components]string{"signal", "log", "history", "termination-log", "pre-stop", "http", "control", "data-dir", "internal"}[c]
}

// SharedStatus is what the goroutine that supervises programs shares, without locks, with those that answer Kubernetes probes and
// Prometheus scrapes. Latest is immutable and replaced as a whole, so counters that change often are kept beside it.
type SharedStatus struct {
	Latest atomic.Pointer[Status]
	Memory MemoryReader // nil with no readable cgroup

	Signals [65]atomic.Uint64 // by signal number, how often it was received
	Orphans atomic.Uint64     // how many orphaned processes candor has reaped
	Errors  [components]atomic.Uint64

	startupFailed, liveFailed atomic.Bool            // whether the last start-up probe, and the last liveness probe, failed
	awaitedScrape             atomic.Pointer[func()] // set by AfterNextScrape
	onDemand                  sync.Map               // a set of *onDemandCheck
}

// AnswerProbe returns why a probe fails, or nothing if it passes. It remembers a failed start-up or
// liveness probe, because a SIGTERM after that is probably the kubelet giving up on the container, and no ordinary stop.
func (s *SharedStatus) AnswerProbe(probe Probe) []string {
	if probe == ReadyProbe && !s.runOnDemandChecksWithin(readyWait) {
		return []string{"a check that runs only on demand has no result yet"}
	} else if probe == LiveProbe {
		s.RunOnDemandChecks()
	}
	failures := s.Latest.Load().ProbeFailures(probe)
	switch probe {
	case StartupProbe:
		s.startupFailed.Store(len(failures) > 0)
	case LiveProbe:
		s.liveFailed.Store(len(failures) > 0)
	}
	return failures
}

// LastProbesFailed reports whether the last answers to a start-up and a liveness probe were failures.
func (s *SharedStatus) LastProbesFailed() (startup, live bool) {
	return s.startupFailed.Load(), s.liveFailed.Load()
}

// AfterNextScrape arranges for done to be called once a Prometheus scrape that has not begun yet has been answered.
func (s *SharedStatus) AfterNextScrape(done func()) { s.awaitedScrape.Store(&done) }

// BeginScrape runs the on-demand checks, the health checks that run only when their result is wanted. It returns the function that was
// passed to AfterNextScrape, or nil. The caller must call that function once it has sent the metrics.
func (s *SharedStatus) BeginScrape() (done func()) {
	s.RunOnDemandChecks()
	if awaited := s.awaitedScrape.Load(); awaited != nil {
		return *awaited
	}
	return nil
}

// Feed is an opaque handle on a SharedStatus. A user of candor as a library passes it from package supervisor to packages metrics and
// probes, so SharedStatus need not be part of their public API.
type Feed struct{ shared *SharedStatus }

func FeedOf(s *SharedStatus) Feed { return Feed{s} }

func SharedOf(f Feed) *SharedStatus { return f.shared }

// MemoryReader reads the figures of the container's cgroup, in bytes, when a scrape asks for them.
type MemoryReader interface {
	WorkingSet() uint64
	Unreclaimable() (size uint64, known bool)
	Limit() uint64 // 0 if there is none
}

// VolumeReader reads the size and free space of a data directory's file system. Stat returns nil if that file system does not answer in
// time.
type VolumeReader interface {
	Stat(timeout time.Duration) *Volume
}
