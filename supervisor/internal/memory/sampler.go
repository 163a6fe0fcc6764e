package memory

import (
	"time"

	"golang.org/x/sys/unix"

	"github.com/candor-init/candor/internal/background"
	"github.com/candor-init/candor/internal/model"
)

const (
	// restingPause keeps the cost of sampling a flat figure under 0.05% of a core.
	restingPause = 850 * time.Millisecond
	// A search for the largest process is repeated only after this many times its own duration, or after longestSearchPause.
	searchPauseFactor, longestSearchPause = 100, 5 * time.Second
	// outliving is how long after an OOM kill on the node this container has to be alive to have been no part of it.
	outliving = 5 * time.Second
)

// Reader is the source of the figures. [cgroup.Memory] is one.
type Reader interface {
	Unreclaimable() (size uint64, known bool)
	Limit() uint64
}

// SamplerOptions is what a Sampler needs from its owner. The functions are called on the sampler's goroutine.
type SamplerOptions struct {
	Cgroup Reader
	// KilledTogether means that an OOM kill would take candor too.
	KilledTogether bool
	// Changed gets every sample that differs from the one before.
	Changed func(model.MemorySample)

	// StopAtPercent is --stop-at-memory, or 0. It applies while Started is true, and then leads to Stop.
	StopAtPercent float64
	Started       func() bool
	Stop          func(model.MemorySample)
}

// Sampler watches the container's memory.
type Sampler struct {
	options SamplerOptions
	trend   trend
	guard   guard
	sleep   func(time.Duration)

	processes  processes
	largest    model.ProcessMemory
	nextSearch time.Time

	countOOMKills     func() uint64
	counted, outlived uint64
	countedAt         time.Time
}

// NewSampler returns a sampler that has read nothing yet.
func NewSampler(options SamplerOptions) *Sampler {
	return &Sampler{
		options: options, guard: guard{percent: options.StopAtPercent}, sleep: new(background.Sleeper).Sleep,
		processes: procDir("/proc"), countOOMKills: NodeOOMKills,
	}
}

// Run samples until done is closed. It begins with a pause, to stay out of the way of the program's start.
func (s *Sampler) Run(done <-chan struct{}) {
	resting := restingPause
	if !s.options.KilledTogether {
		// candor will see a kill for itself, and on cgroup v1 it spends a third of the same budget on polling for one.
		resting *= 2
	}
	for pause := shortestPause; ; {
		s.sleep(pause)
		if background.IsClosed(done) {
			return
		}
		pause = resting
		if reading, known := s.read(); known {
			s.take(reading)
			pause = s.trend.pause(resting)
		}
	}
}

func (s *Sampler) read() (reading model.MemorySample, known bool) {
	reading = model.MemorySample{At: time.Now(), Limit: s.options.Cgroup.Limit()}
	reading.Used, known = s.options.Cgroup.Unreclaimable()
	var node unix.Sysinfo_t
	if reading.Limit == 0 && unix.Sysinfo(&node) == nil {
		reading.NodeSize = node.Totalram * uint64(node.Unit)
	}
	return reading, known
}

// take hands on the figure before it looks anything else up, because near the limit candor may stall or die at any moment.
func (s *Sampler) take(reading model.MemorySample) {
	changed := s.trend.add(reading)
	worrying := s.trend.sample.RunningOut() || s.guard.above(reading)
	if !worrying {
		s.largest = model.ProcessMemory{}
	}
	if changed {
		s.options.Changed(s.sample())
	}
	if s.guard.trips(reading, s.options.Started()) {
		sample := s.sample()
		if sample.Grew == 0 { // The guard acts on growth that is too little or too slow for the trend.
			sample.At, sample.Used = reading.At, reading.Used
			sample.Grew, sample.Over = reading.Used-s.guard.base.Used, reading.At.Sub(s.guard.base.At)
		}
		s.options.Stop(sample)
	}
	if !worrying {
		return
	}
	reported := s.sample()
	if changed || s.largest == (model.ProcessMemory{}) {
		s.search()
	}
	s.countNodeOOMKills()
	if s.sample() != reported {
		s.options.Changed(s.sample())
	}
}

func (s *Sampler) sample() model.MemorySample {
	sample := s.trend.sample
	sample.Largest, sample.OutlivedOOMKills = s.largest, s.outlived
	return sample
}

// search limits its own cost, which grows with the number of processes. In between, it follows the one that it found.
func (s *Sampler) search() {
	began := time.Now()
	if began.Before(s.nextSearch) {
		s.found(s.processes.measure(s.largest.PID))
		return
	}
	s.found(s.processes.largest())
	s.nextSearch = began.Add(min(searchPauseFactor*time.Since(began), longestSearchPause))
}

// found takes p for the largest process, unless the last one seems to have vanished while memory still grows.
// The kernel's victim shows no memory a moment before the cgroup stops counting it, and a bystander would be blamed.
func (s *Sampler) found(p model.ProcessMemory) {
	if s.trend.sample.Grew == 0 || p.Size >= s.largest.Size/2 {
		s.largest = p
	}
}

// countNodeOOMKills keeps a neighbour's OOM kill from being held against a server that always sits near its limit.
func (s *Sampler) countNodeOOMKills() {
	if time.Since(s.countedAt) >= outliving {
		s.outlived, s.counted, s.countedAt = s.counted, s.countOOMKills(), time.Now()
	}
}
