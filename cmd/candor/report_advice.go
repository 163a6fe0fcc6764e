package main

import (
	"strings"

	"github.com/candor-init/candor/exitcode"
	"github.com/candor-init/candor/internal/database"
	"github.com/candor-init/candor/internal/model"
)

// advice returns what `candor why` tells the user to do about an ending, the record of how a program's run ended. No advice may
// tell anyone to delete or repair data without making a copy.
func (r report) advice(e model.EndingRecord) string {
	onCause := r.adviceOnCause(e)
	switch {
	case e.RefusedStop:
		return "It will not stop until it can save, so a longer grace period would not help. " +
			"Give it room and the right to write in its data directory. What it had not saved is lost."
	case e.Advice != "":
		return e.Advice
	case onCause == "":
		return r.adviceOnReason(e)
	}
	return strings.TrimSpace(onCause + " " + database.Find(e.Database).LogRules().AdviceOn(e.Cause))
}

// byPlatform chooses between the wording for Kubernetes and the wording for Docker and the like.
func (r report) byPlatform(kubernetes, elsewhere string) string {
	if r.inKubernetes {
		return kubernetes
	}
	return elsewhere
}

// readLogAdvice says how to read the output of a program's last run, which may be in the previous container's log.
func (r report) readLogAdvice(program string) string {
	p, _ := r.liveProgram(program)
	inThisContainer := p.Restarts > 0 || p.State == model.Backoff || p.State == model.Exited
	return "Read its last output: " + model.LogCommand(r.inKubernetes, !inThisContainer) + "."
}

func (r report) adviceOnCause(e model.EndingRecord) string {
	switch e.Cause {
	case model.DiskFull:
		if e.AnotherDisk {
			return "The data directory's volume has room, so look at the file that it names: " +
				"a volume for logs or temporary files, /dev/shm, or a quota."
		}
		return "Grow the volume" + r.byPlatform(" (raise the claim's storage request)", "") +
			", or move away what is not the database's. Do not delete its own files to make room."
	case model.CorruptData:
		return "Copy the data directory before anything else, and check the volume for I/O errors. " +
			"Then restore a backup, or rebuild it from a healthy replica. --hold-file keeps the container up meanwhile."
	case model.WrongVersion:
		return "Go back to the image that wrote this data, and upgrade from there as the database's manual says. Leave the data as it is."
	case model.Permission:
		return "Let the server's user write where it names: check the owner and the mode, " +
			r.byPlatform("runAsUser and fsGroup", "the container's user") + ", and that the volume is not read-only."
	case model.BadConfig:
		return "Correct the setting that it names, or take back the last change; restarting will not help."
	case model.PortInUse:
		return "Find who has the port (ss -ltnp): " +
			r.byPlatform("another container of the pod, or of the node under hostNetwork", "another process on the same network") +
			". Stop that, or choose another port."
	case model.Locked:
		return "Find the other server that uses this data directory, and let it stop. " +
			"Do not remove a lock file while it may run. With --data-dir, a new container waits for the old one."
	case model.FileLimit:
		return "Raise the limit on open files (" +
			r.byPlatform("LimitNOFILE of the node's container runtime", "docker run --ulimit nofile=65536") +
			"), or allow fewer connections."
	case model.Cluster:
		return "See whether its peers are up, and whether it can resolve and reach them. " +
			"If so, compare their list of members with its own settings and data."
	case model.HeapExhausted:
		return "Give the JVM more of what it names, which for the heap is a larger -Xmx, and raise the container's memory limit by as much."
	case model.Crash:
		return "Keep its crash report and any core dump, and look for a fix in a later release of the server or of its extensions. " +
			r.readLogAdvice(e.Program)
	case model.SetupInterrupted:
		return "Passwords, users or tables may be missing. " +
			"If nothing of value has been stored since, empty the data directory to have the set-up done again, and let " +
			r.byPlatform("terminationGracePeriodSeconds and the start-up probe", "the grace period (docker stop -t)") +
			" cover it. Until then, candor refuses to start a server there."
	case model.KilledWhileStopping:
		return "Raise " + r.byPlatform("terminationGracePeriodSeconds", "the grace period (docker stop -t)") +
			", and check that the stop signal is the database's own (--preset)."
	case model.NodeRestarted:
		return "Look at " + r.byPlatform("the node's events (kubectl describe node)", "the machine's log (journalctl -b -1)") +
			", and expect the database to have run its crash recovery."
	}
	return ""
}

func (r report) adviceOnReason(e model.EndingRecord) string {
	readLog := r.readLogAdvice(e.Program)
	switch {
	case e.Reason == exitcode.OOM, e.Cause == model.ProbableOOM:
		return "Raise the container's memory limit, or lower the database's own memory settings. " +
			"candor_memory_unreclaimable_bytes shows how it grew, and --stop-at-memory stops it cleanly first."
	case e.StraySignal:
		return "If that signal is how the container is stopped, add it to --stop-on, as the evidence says. " +
			"Otherwise find out who sent it to candor."
	case e.Reason == exitcode.Signaled && (e.Signal == "KILL" || e.Signal == "TERM"):
		return "Find out who sent SIG" + e.Signal + ": a " + r.byPlatform("kubectl", "docker") +
			" exec, a script in the container, or an agent on the node. " + readLog
	}
	switch e.Reason {
	case exitcode.Stopped, exitcode.Completed:
		return "Nothing: this was a clean ending."
	case exitcode.Unreported:
		return r.byPlatform("Look for a forced delete, an eviction or a runtime restart in the pod's events (kubectl describe pod).",
			"Look for a forced removal, a KILL or a restart of the runtime in its events (docker events).") +
			" If its status says OOMKilled, a limit that it shares with other containers ran out, " +
			"or one burst used up the memory between two samples: raise the limit."
	case exitcode.UnexpectedExit:
		return "Look for a client's shutdown command. " + readLog + " If it is meant to end by itself, set --on-exit-zero pass."
	case exitcode.StopTimeout:
		return "Give it longer with --stop-timeout or --leftover-timeout, and check that the stop signal is the database's own (--preset)."
	case exitcode.SpawnFailed:
		return "Fix the image or the command as the evidence says; restarting will not help."
	case exitcode.Unhealthy:
		return adviceOnHang(e.Activity) + " " + readLog
	case exitcode.NeverReady:
		return "See what it was waiting for. " + readLog + " If it was recovering, allow it longer; --stall-timeout leaves progress alone."
	case exitcode.DataDir:
		return "Check the volume before anything starts on it; the evidence says how to go on if the change was intended."
	}
	return readLog + " To repair it by hand, --hold-file keeps the container up."
}

// adviceOnHang advises on a database server that failed its liveness checks. activity is what the server was doing at the time.
func adviceOnHang(activity model.Activity) string {
	const ifSlow = "if it was only slow, raise --check-timeout or --check-failures."
	switch activity {
	case model.ActivityThrottled:
		return "Raise or remove the container's CPU limit; " + ifSlow
	case model.ActivityBusy, model.ActivityRunnable:
		return "Look for a long command or garbage collection, or a crowded node; " + ifSlow
	case model.ActivityDiskWait:
		return "Look at the volume's latency and its limit on I/O; " + ifSlow
	case model.ActivityStopped:
		return "Find out who sent it SIGSTOP, or attached a debugger."
	case model.ActivityAsleep:
		return "Look for a lock that it was waiting on, or a log that nobody reads; " + ifSlow
	}
	return "Look for a hung disk, CPU throttling or long pauses; " + ifSlow
}
