package metrics

import (
	"runtime"
	"syscall"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/candor-init/candor/exitcode"
	"github.com/candor-init/candor/internal/model"
	"github.com/candor-init/candor/signals"
)

// collector is a prometheus.Collector that reads the supervisor's latest status at each scrape.
type collector struct {
	shared *model.SharedStatus

	exits, restarts, lastExitCode, lastExitTime, lastExitInfo, consecutiveFailures, oomKills metric
	up, ready, startTime, state, checkUp, checkFailures                                      metric
	memoryLimit, workingSet, unreclaimable, signals, orphans                                 metric
	dataDirFree, dataDirSize, lastStopDuration                                               metric
	statePersistent, dataDirUp, buildInfo, errors                                            metric
}

// metric describes one Prometheus metric. The help texts in newCollector say what each means.
type metric struct {
	desc *prometheus.Desc
	kind prometheus.ValueType
}

func counter(name, help string, labels ...string) metric {
	return metric{prometheus.NewDesc("candor_"+name, help, labels, nil), prometheus.CounterValue}
}

func gauge(name, help string, labels ...string) metric {
	return metric{prometheus.NewDesc("candor_"+name, help, labels, nil), prometheus.GaugeValue}
}

func newCollector(shared *model.SharedStatus) *collector {
	return &collector{
		shared:              shared,
		exits:               counter("exits_total", "Endings of the program, across containers.", "program", "reason"),
		restarts:            counter("restarts_total", "Starts after a failed container, and later starts within one, across containers.", "program", "scope"),
		lastExitCode:        gauge("last_exit_code", "Exit code of the last ending, or -1 if it was unreported.", "program"),
		lastExitTime:        gauge("last_exit_timestamp_seconds", "When the last ending happened or, if unreported, was noticed.", "program"),
		lastExitInfo:        gauge("last_exit_info", "The last ending, in labels.", "program", "reason", "signal", "cause"),
		consecutiveFailures: gauge("consecutive_failures", "Endings since the last that was stopped or completed.", "program"),
		oomKills:            counter("oom_kills_total", "OOM kills in the container, seen or inferred, across containers."),
		up:                  gauge("program_up", "Whether the program's process exists.", "program"),
		ready:               gauge("program_ready", "Whether the program is ready.", "program"),
		startTime:           gauge("program_start_time_seconds", "When the present run began, or 0 if there is none.", "program"),
		state:               gauge("program_state", "1 for the state that the program is in.", "program", "state"),
		checkUp:             gauge("check_up", "Whether the check's last attempt passed.", "program", "probe", "check"),
		checkFailures:       counter("check_failures_total", "Failed attempts once the program had been ready.", "program", "probe", "check"),
		memoryLimit:         gauge("memory_limit_bytes", "The container's memory limit."),
		workingSet:          gauge("memory_working_set_bytes", "The container's memory usage less inactive page cache."),
		unreclaimable:       gauge("memory_unreclaimable_bytes", "The container's memory that the kernel cannot reclaim, which is what leads to an OOM kill."),
		signals:             counter("signals_total", "Signals that candor received.", "signal"),
		orphans:             counter("orphans_reaped_total", "Adopted processes that candor reaped."),
		statePersistent:     gauge("state_persistent", "Whether the history is being saved where it will outlive the container."),
		dataDirUp:           gauge("data_dir_up", "Whether every guarded data directory is intact."),
		dataDirFree:         gauge("data_dir_free_bytes", "The room that is left on the data directory's file system, for a user who is not root.", "program"),
		dataDirSize:         gauge("data_dir_size_bytes", "The size of the data directory's file system.", "program"),
		lastStopDuration:    gauge("last_stop_duration_seconds", "How long the program's last stop took, in this container or an earlier one.", "program"),
		buildInfo:           gauge("build_info", "The version of candor, in labels.", "version", "goversion"),
		errors:              counter("errors_total", "Faults that candor worked on through.", "component"),
	}
}

// Describe sends nothing, which makes this an unchecked collector: the registry does not validate its descriptors at each scrape.
func (*collector) Describe(chan<- *prometheus.Desc) {}

type sampleSink chan<- prometheus.Metric

func (s sampleSink) put(m metric, value float64, labels ...string) {
	// NewConstMetric fails only for a label value that is not UTF-8. That series is then left out, and the scrape goes on.
	if sample, err := prometheus.NewConstMetric(m.desc, m.kind, value, labels...); err == nil {
		s <- sample
	}
}

func (c *collector) Collect(samples chan<- prometheus.Metric) {
	out, status := sampleSink(samples), c.shared.Latest.Load()
	for _, p := range status.Programs {
		c.collectProgram(out, p)
		c.collectLastEnding(out, p.Name, status.History.Programs[p.Name])
		// The counts of exits and restarts include earlier containers, so they are left out until candor has loaded them from disk. Otherwise
		// Prometheus would see them jump from 0, and take old exits for new ones.
		if !status.HistoryLoading {
			c.collectTotals(out, p.Name, status.History.Programs[p.Name])
		}
	}
	c.collectDataDirs(out, status)
	if !status.HistoryLoading {
		out.put(c.oomKills, float64(status.History.OOMKills))
	}
	out.put(c.statePersistent, oneIf(status.StatePersistent))
	out.put(c.buildInfo, 1, status.Version, runtime.Version())
	out.put(c.orphans, float64(c.shared.Orphans.Load()))
	for sig := range c.shared.Signals {
		if n := c.shared.Signals[sig].Load(); n > 0 {
			out.put(c.signals, float64(n), signals.Name(syscall.Signal(sig)))
		}
	}
	for component := range c.shared.Errors {
		out.put(c.errors, float64(c.shared.Errors[component].Load()), model.Component(component).String())
	}
	if memory := c.shared.Memory; memory != nil {
		out.put(c.workingSet, float64(memory.WorkingSet()))
		if size, known := memory.Unreclaimable(); known {
			out.put(c.unreclaimable, float64(size))
		}
		if limit := memory.Limit(); limit > 0 {
			out.put(c.memoryLimit, float64(limit))
		}
	}
}

func (c *collector) collectProgram(out sampleSink, p model.ProgramStatus) {
	out.put(c.up, oneIf(p.PID != 0), p.Name)
	out.put(c.ready, oneIf(p.Ready), p.Name)
	out.put(c.startTime, unixSeconds(p.StartedAt), p.Name)
	for _, state := range model.States() {
		out.put(c.state, oneIf(state == p.State), p.Name, string(state))
	}
	for _, check := range p.Checks {
		out.put(c.checkUp, oneIf(check.Up), p.Name, string(check.Probe), check.Name)
		out.put(c.checkFailures, float64(check.Failures), p.Name, string(check.Probe), check.Name)
	}
}

// collectDataDirs sends the data directories' state and free space. It skips a hung volume, so that the other series still arrive.
func (c *collector) collectDataDirs(out sampleSink, status *model.Status) {
	guarded, intact := false, true
	for _, p := range status.Programs {
		if p.DataDirUp != nil {
			guarded, intact = true, intact && *p.DataDirUp
		}
	}
	if guarded {
		out.put(c.dataDirUp, oneIf(intact))
	}
	const timeout = 250 * time.Millisecond
	for program, dir := range status.DataDirs {
		if volume := dir.Stat(timeout); volume != nil {
			out.put(c.dataDirFree, float64(volume.Free), program)
			out.put(c.dataDirSize, float64(volume.Size), program)
		}
	}
}

func (c *collector) collectTotals(out sampleSink, program string, totals model.Totals) {
	for _, reason := range exitcode.Reasons() {
		out.put(c.exits, float64(totals.Exits[reason]), program, string(reason))
	}
	out.put(c.restarts, float64(totals.ContainerRestarts), program, "container")
	out.put(c.restarts, float64(totals.ProcessRestarts), program, "process")
	out.put(c.consecutiveFailures, float64(totals.ConsecutiveFailures), program)
}

func (c *collector) collectLastEnding(out sampleSink, program string, totals model.Totals) {
	if totals.LastStopSeconds > 0 {
		out.put(c.lastStopDuration, totals.LastStopSeconds, program)
	}
	if last := totals.Last; last != nil {
		code := -1
		if last.ExitCode != nil {
			code = *last.ExitCode
		}
		out.put(c.lastExitCode, float64(code), program)
		out.put(c.lastExitTime, unixSeconds(last.EndedAt), program)
		out.put(c.lastExitInfo, 1, program, string(last.Reason), last.Signal, string(last.Cause))
	}
}

func oneIf(b bool) float64 {
	if b {
		return 1
	}
	return 0
}

// unixSeconds returns 0 for the zero time.
func unixSeconds(t time.Time) float64 {
	if t.IsZero() {
		return 0
	}
	return float64(t.UnixMilli()) / 1000
}
