// Package conf parses supervisord's command line and configuration files as supervisor 4.2.5 does. Start reading
// at [Load]: it merges the INI files (ini.go), reads each section's keys (section.go), and returns the types in this file.
//
// Apart from the paths of [include], no error or warning quotes a value, since any value may hold a password.
package conf

import (
	"io/fs"
	"net"
	"strconv"
	"syscall"
	"time"

	"github.com/candor-init/candor/internal/model"
)

// Config is a supervisord configuration, with its includes, defaults and command line applied.
type Config struct {
	File   string
	Daemon Daemon
	// Processes are in start order: by their group's priority and name, then by their own.
	Processes   []Process
	UnixServers []UnixServer
	InetServers []InetServer
	// Warnings name each key and section that has no effect.
	Warnings []Diagnostic

	locale string // The LC_CTYPE that the real supervisord, being Python, would export to its programs (PEP 538), or "".
}

// Daemon is the [supervisord] section with the command line applied.
type Daemon struct {
	NoDaemon    bool   // Stay in the foreground.
	Identifier  string // The name of this supervisord in the header of each event.
	ChildLogDir string // Where logs with Log.Auto go when running in the background; empty means the temporary directory.

	Log      Log
	LogLevel LogLevel
	Silent   bool // Log errors only.
	PidFile  string
	// LogGiven and PidFileGiven say that the user set logfile and pidfile. If not, the paths are defaults in the working directory.
	LogGiven, PidFileGiven bool
	MinFDs                 int   // The lowest acceptable limit on open files.
	User                   *User // Nil means that supervisord keeps its user.
	// Directory and Umask are unset under nodaemon, where supervisord ignores them.
	Directory   string
	Umask       *int
	Environment map[string]string
}

// ProcessID names a process within its group.
type ProcessID struct{ Group, Name string }

// FullName returns the name that supervisorctl shows: NAME, or GROUP:NAME.
func (id ProcessID) FullName() string {
	if id.Group == id.Name {
		return id.Name
	}
	return id.Group + ":" + id.Name
}

// Process is one process of a [program:x] or [eventlistener:x] section. A section has numprocs of them.
type Process struct {
	ProcessID
	Section         string // The x of [program:x].
	SectionPosition Position
	Argv            []string // The command, which is never empty.
	Priority        int      // A lower number starts earlier and stops later.
	GroupPriority   int
	Listener        *Subscription // Nil unless the process is an event listener, which is told of events such as another's exit.

	AutoStart       bool
	AutoRestart     model.RestartMode // autorestart=true is Always, false is Never, and unexpected is OnFailure.
	MinUptime       time.Duration     // How long the process must stay up to count as RUNNING (startsecs).
	StartRetries    int
	ExitCodes       []int // The codes that count as an expected exit.
	StopSignal      syscall.Signal
	StopSignalGiven bool          // The file sets stopsignal, so StopSignal is not just the default.
	StopWait        time.Duration // The timeout between StopSignal and SIGKILL (stopwaitsecs).
	StopWaitGiven   bool
	StopAsGroup     bool // Send StopSignal to the whole Unix process group.
	KillAsGroup     bool // Read only to refuse stopasgroup=true with killasgroup=false; it has no other effect.

	// User, Directory and Umask are unset if the process inherits them from supervisord.
	User      *User
	Directory string
	Umask     *int
	// Environment holds only the section's own variables; [Config.Environment] adds the others.
	Environment map[string]string
	ServerURL   string // The value of SUPERVISOR_SERVER_URL, or "" if there is no HTTP server.

	// With RedirectStderr, Stderr is a copy of Stdout.
	RedirectStderr bool
	Stdout, Stderr Log
}

// LogLevel is a value of the key loglevel.
type LogLevel string

// The values of loglevel, apart from the three debugging levels, which candor treats alike.
const (
	LevelCritical LogLevel = "critical"
	LevelError    LogLevel = "error"
	LevelWarn     LogLevel = "warn"
	LevelInfo     LogLevel = "info"
)

// Log says where a stream of output goes.
type Log struct {
	To       Destination
	Path     string // Empty unless To is ToFile.
	MaxBytes int64  // The size at which the file is rotated; 0 means never.
	Backups  int    // How many rotated files are kept, as Path.1 (the newest) to Path.N.
	Auto     bool   // The path is given as AUTO or not at all, so supervisord would make up a file name.
	// EventsEnabled (stdout_events_enabled or stderr_events_enabled) asks for the output to be sent to event listeners.
	EventsEnabled bool
	// Tee means that EventsEnabled is set and a listener subscribes to this stream's log events.
	// candor sends no such events, and instead copies the output to the container's log itself.
	Tee bool
}

// Destination is the kind of place that a log goes to.
type Destination string

// The destinations. ToStdout and ToStderr are candor's own stdout and stderr. A log goes there if its path is /dev/stdout,
// /dev/stderr or the like, or is AUTO (see Log.Auto).
const (
	ToStdout  Destination = "stdout"
	ToStderr  Destination = "stderr"
	ToNowhere Destination = "none"
	ToFile    Destination = "file"
)

// User is an entry of /etc/passwd.
type User struct {
	Name     string
	UID, GID int
}

// Credentials are the login that an HTTP server requires; the zero value means none.
// The password may be {SHA} followed by a hexadecimal SHA-1.
type Credentials struct{ Username, Password string }

// UnixServer is a [unix_http_server] section.
type UnixServer struct {
	Path     string
	Mode     fs.FileMode
	UID, GID int // The socket's owner; -1 means unchanged, as for chown(2).
	Credentials
}

// InetServer is an [inet_http_server] section.
type InetServer struct {
	Host string // Empty means every IPv4 address.
	Port int
	Credentials
}

// Address returns HOST:PORT.
func (s InetServer) Address() string { return net.JoinHostPort(s.Host, strconv.Itoa(s.Port)) }

// Position is a line of a file. Line is 0 for a whole file and for the command line.
type Position struct {
	File string
	Line int
}

func (p Position) String() string {
	if p.Line == 0 {
		return p.File
	}
	return p.File + ":" + strconv.Itoa(p.Line)
}

// Diagnostic is a warning or an error about a position in a file.
type Diagnostic struct {
	Position Position
	Text     string
}

func (d Diagnostic) Error() string { return d.Position.String() + ": " + d.Text }
