package ending

// Reason is candor's one word for what happened to a database, such as "oom".
// Reasons and causes become metric labels, so only those in the two tables below are ever taken from a container's text.
type Reason string

// Cause is candor's one word for why a database failed, such as "disk-full". It is empty if candor does not know.
type Cause string

// The reasons and the cause that the code tests for. The tables below have them all.
const (
	Stopped     Reason = "stopped"
	Completed   Reason = "completed"
	Failed      Reason = "failed"
	OOM         Reason = "oom"
	SpawnFailed Reason = "spawn-failed"
	Unreported  Reason = "unreported" // candor itself was killed

	BadConfig Cause = "bad-config"
)

// runbook is the address of the page that has an entry for each reason and cause.
const runbook = "https://github.com/candor-init/candor/blob/main/docs/runbook.md"

const adviceOnMemory = "Raise the container's memory limit, or lower the database's cache and connection settings."

// adviceByReason has every reason, with what to do about it when there is no cause.
var adviceByReason = map[Reason]string{
	Stopped:           "Nothing: this was a clean ending.",
	Completed:         "Nothing: this was a clean ending.",
	Failed:            "No cause is known, so look for the error in the last lines of its log.",
	OOM:               adviceOnMemory,
	SpawnFailed:       "Fix the image or the command. A restart will not help.",
	Unreported:        "The whole container was killed. Look in the pod's and the node's events for a reboot, a forced delete or a lack of memory.",
	"unexpected-exit": "Look in its log for a client's shutdown command. If it is meant to end by itself, set CANDOR_ON_EXIT_ZERO=pass.",
	"signaled":        "Find out who sent the signal: a kubectl exec, a script in the container, or an agent on the node.",
	"stop-timeout":    "Give it longer to stop, with CANDOR_STOP_TIMEOUT or CANDOR_LEFTOVER_TIMEOUT. Expect a crash recovery.",
	"unhealthy":       "Look for a slow disk, CPU throttling or a long pause. If it was only slow, raise CANDOR_CHECK_TIMEOUT.",
	"never-ready":     "Its log shows what it was waiting for. If it was recovering, allow it longer to start.",
	"data-dir":        "Check the volume before anything starts on it. The message says how to go on if the change was intended.",
}

// adviceByCause has every cause. No advice may tell anyone to delete or repair data without a copy.
var adviceByCause = map[Cause]string{
	BadConfig:        "Correct the setting that its log names, or take back the last change. A restart will not help.",
	"disk-full":      "Grow the volume (raise the claim's storage request). Never delete the database's own files to make room.",
	"corrupt-data":   "Copy the data directory first, and check the volume for I/O errors. Then restore a backup, or rebuild from a replica.",
	"wrong-version":  "Leave the data as it is. Go back to the image that wrote it, and upgrade from there as the database's manual says.",
	"permission":     "Check the files' owner and mode against runAsUser and fsGroup, and that the volume is not read-only.",
	"port-in-use":    "Find what has the port: another container of the pod, or anything on the node under hostNetwork.",
	"locked":         "Find the other server that uses this data directory, and let it stop. Do not remove the lock file while it may run.",
	"file-limit":     "Allow fewer connections, or raise LimitNOFILE of the node's container runtime.",
	"heap-exhausted": "Raise the JVM's -Xmx, and the container's memory limit by as much.",
	"cluster":        "See whether its peers are up and within reach. If so, compare their list of members with its own settings and data.",
	"crash":          "Keep the crash report in its log, and look for a fix in a later release of the server or its extensions.",
	"setup-interrupted": "Passwords, users or tables may be missing. " +
		"If the data directory holds nothing of value, empty it so that the set-up runs again, and give that start more time.",
	"probable-oom": adviceOnMemory,
	"killed-while-stopping": "Raise terminationGracePeriodSeconds, unless the message says that it refused to stop: then give it room to save. " +
		"Expect a crash recovery.",
	"node-restarted": "Read the node's events (kubectl describe node). Expect a crash recovery.",
	"unknown":        adviceByReason[Unreported],
}

// Failure reports whether r is anything but a clean ending.
func (r Reason) Failure() bool { return r != Stopped && r != Completed }

func (r Reason) known() bool { return adviceByReason[r] != "" }

// orNone returns c, or no cause if c is not one of candor's.
func (c Cause) orNone() Cause {
	if adviceByCause[c] == "" {
		return ""
	}
	return c
}
