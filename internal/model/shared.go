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
	components
)

func (c Component) String() string {
	return [components]string{"signal", "log", "history", "termination-log", "pre-stop", "http", "control", "data-dir", "internal"}[c]
}

// SharedStatus is what the loop and its readers share, without locks. Counters that
// move on hot paths live here, so that they cost no new Status.
type SharedStatus struct {
	Latest atomic.Pointer[Status]
	Memory MemoryReader // nil with no readable cgroup

	Signals [65]atomic.Uint64 // how often each was received
	Orphans atomic.Uint64
	Errors  [components]atomic.Uint64

	startupFailed, liveFailed atomic.Bool
	awaitedScrape             atomic.Pointer[func()]
	onDemand                  sync.Map // a set of *onDemandCheck
}

// AnswerProbe returns why a probe fails, or nothing if it passes. It remembers a failed start-up or
// liveness probe, because the kubelet's SIGTERM that follows one is no ordinary stop request.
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

// AfterNextScrape has done called when a scrape that begins from now on is over.
func (s *SharedStatus) AfterNextScrape(done func()) { s.awaitedScrape.Store(&done) }

// BeginScrape brings the checks up to date. It returns what to call, if anything, once the scrape has been sent.
func (s *SharedStatus) BeginScrape() (done func()) {
	s.RunOnDemandChecks()
	if awaited := s.awaitedScrape.Load(); awaited != nil {
		return *awaited
	}
	return nil
}

// Feed carries the shared status through public packages without making it part of their API.
type Feed struct{ shared *SharedStatus }

// FeedOf wraps the shared status.
func FeedOf(s *SharedStatus) Feed { return Feed{s} }

// SharedOf unwraps a feed.
func SharedOf(f Feed) *SharedStatus { return f.shared }

// MemoryReader reads the figures of the container's cgroup, in bytes, when a scrape asks for them.
type MemoryReader interface {
	WorkingSet() uint64
	Unreclaimable() (size uint64, known bool)
	Limit() uint64 // 0 if there is none
}

// VolumeReader reads the figures of a data directory's file system. It gives nil if that does not answer in time.
type VolumeReader interface {
	Stat(timeout time.Duration) *Volume
}
