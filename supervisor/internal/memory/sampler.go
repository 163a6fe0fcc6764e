package memory

import (
	"time"

	"golang.org/x/sys/unix"

	"github.com/candor-init/candor/internal/background"
	"github.com/candor-init/candor/internal/model"
)

const (
	// idleInterval is the time between readings while memory is flat and near its limit. It keeps their cost under 0.05% of a core.
	idleInterval = 850 * time.Millisecond
	// After a search of /proc for the process with the most memory, the next waits searchBackoff times as long as that search took,
	// but at most maxSearchInterval.
	searchBackoff, maxSearchInterval = 100, 5 * time.Second
	// oomSurvivalTime is how long this container has to live on after an OOM kill on the machine, to show that it was not the victim.
	oomSurvivalTime = 5 * time.Second
)

// usageReader is the part of a [Cgroup] that a Sampler reads. Tests replace it with a fake.
type usageReader interface {
	Unreclaimable() (size uint64, known bool)
	Limit() uint64
}

// SamplerOptions is what a Sampler needs from its owner. The functions are called on the sampler's goroutine.
type SamplerOptions struct {
	Cgroup usageReader
	// KilledTogether means that an OOM kill would kill every process in the cgroup, including candor.
	KilledTogether bool
	// Changed gets every sample that differs from the one before.
	Changed func(model.MemorySample)

	// StopAtPercent is --stop-at-memory, the percentage of the limit above which the database is stopped cleanly. 0 is off.
	StopAtPercent float64
	// Started reports whether the programs that candor supervises have finished starting. Until then Stop is not called.
	Started func() bool
	// Stop is called when memory is above StopAtPercent and still growing.
	Stop func(model.MemorySample)
}

// Sampler polls the container's memory, more often the nearer that is to the limit, and reports each significant change.
type Sampler struct {
	options SamplerOptions
	trend   trend
	guard   stopGuard
	sleep   func(time.Duration)

	processes  processTable
	largest    model.ProcessMemory
	nextSearch time.Time // when all processes may next be searched for the largest

	readNodeOOMKills func() uint64
	// countedKills is the machine's count of OOM kills at countedAt. outlivedKills is the count
	// taken at least oomSurvivalTime before that, so this container has survived all of those kills.
	countedKills, outlivedKills uint64
	countedAt                   time.Time
}

// NewSampler returns a sampler that has read nothing yet.
func NewSampler(options SamplerOptions) *Sampler {
	return &Sampler{
		options: options, guard: stopGuard{threshold: options.StopAtPercent}, sleep: new(background.PreciseSleeper).Sleep,
		processes: procDir("/proc"), readNodeOOMKills: NodeOOMKills,
	}
}

// Run samples until done is closed. It begins with a sleep, to stay out of the way of the program's start.
func (s *Sampler) Run(done <-chan struct{}) {
	idle := idleInterval
	if !s.options.KilledTogether {
		// Read half as often: candor will survive an OOM kill and see it, so samples matter
		// less. On cgroup v1, this also makes up for the CPU time of polling for kills.
		idle *= 2
	}
	for interval := minInterval; ; {
		s.sleep(interval)
		if background.IsClosed(done) {
			return
		}
		interval = idle
		if reading, known := s.read(); known {
			s.handle(reading)
			interval = s.trend.interval(idle)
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

// handle passes a reading to Changed and Stop as needed. Only then does it look up the largest process
// and the machine's OOM kills, because near the limit candor may stall or die at any moment.
func (s *Sampler) handle(reading model.MemorySample) {
	changed := s.trend.add(reading)
	nearLimit := s.trend.sample.RunningOut() || s.guard.aboveThreshold(reading)
	if !nearLimit {
		s.largest = model.ProcessMemory{}
	}
	if changed {
		s.options.Changed(s.sample())
	}
	if s.guard.shouldStop(reading, s.options.Started()) {
		sample := s.sample()
		if sample.Grew == 0 { // s.trend ignores growth this small or slow, so measure it from s.guard's base reading.
			sample.At, sample.Used = reading.At, reading.Used
			sample.Grew, sample.Over = reading.Used-s.guard.base.Used, reading.At.Sub(s.guard.base.At)
		}
		s.options.Stop(sample)
	}
	if !nearLimit {
		return
	}
	reported := s.sample()
	if changed || s.largest == (model.ProcessMemory{}) {
		s.updateLargest()
	}
	s.countNodeOOMKills()
	if s.sample() != reported {
		s.options.Changed(s.sample())
	}
}

// sample returns the last significant reading, plus what is looked up only near the limit: the largest process and outlivedKills.
func (s *Sampler) sample() model.MemorySample {
	sample := s.trend.sample
	sample.Largest, sample.OutlivedOOMKills = s.largest, s.outlivedKills
	return sample
}

// updateLargest searches for the largest process. The search is rate-limited, since its cost grows with
// the number of processes. Between searches, only the process that was found last is measured.
func (s *Sampler) updateLargest() {
	began := time.Now()
	if began.Before(s.nextSearch) {
		s.setLargest(s.processes.measure(s.largest.PID))
		return
	}
	s.setLargest(s.processes.largest())
	s.nextSearch = began.Add(min(searchBackoff*time.Since(began), maxSearchInterval))
}

// setLargest records p, unless p is under half the size of the previous largest while memory still grows. An OOM kill's victim
// shows no memory a moment before the cgroup stops counting it, and the next largest process would be blamed.
func (s *Sampler) setLargest(p model.ProcessMemory) {
	if s.trend.sample.Grew == 0 || p.Size >= s.largest.Size/2 {
		s.largest = p
	}
}

// countNodeOOMKills updates outlivedKills, which is saved with each sample. If this container later dies near its limit,
// the next candor suspects only the machine's OOM kills beyond that count.
func (s *Sampler) countNodeOOMKills() {
	if time.Since(s.countedAt) >= oomSurvivalTime {
		s.outlivedKills, s.countedKills, s.countedAt = s.countedKills, s.readNodeOOMKills(), time.Now()
	}
}
