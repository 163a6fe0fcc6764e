// Package conf reads supervisord's command line and configuration files.
//
// No error or warning quotes a value, since any value may hold a password.
package conf

import (
	"io/fs"
	"maps"
	"net"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"
)

// Config is everything that supervisord would make of a file and a command line.
type Config struct {
	File   string
	Daemon Daemon
	// Processes are in start order: by their group's priority and name, then by their own.
	Processes   []Process
	UnixServers []UnixServer
	InetServers []InetServer
	// Warnings name each key and section that has no effect.
	Warnings []Notice

	locale string // see coercedLocale
}

// Daemon is the [supervisord] section with the command line applied.
type Daemon struct {
	NoDaemon    bool
	Identifier  string // what listeners are told as the server's name
	ChildLogDir string // for AUTO logs in daemon mode; empty means the temporary directory

	Log      Log
	LogLevel LogLevel
	Silent   bool
	PidFile  string
	// LogGiven and PidFileGiven are false for the defaults, which lie in the working directory.
	LogGiven, PidFileGiven bool
	MinFDs                 int
	User                   *User // nil leaves it unchanged
	// Directory and Umask are unset under nodaemon, where supervisord ignores them.
	Directory   string
	Umask       *fs.FileMode
	Environment map[string]string
}

// Process is one process of a [program:x] or [eventlistener:x] section.
type Process struct {
	Name, Group   string
	Program       string   // the x of [program:x]
	Position      Position // of that section
	Argv          []string // never empty
	Priority      int
	GroupPriority int
	Listener      *Subscription // nil for a program

	AutoStart       bool
	AutoRestart     Restart
	StartTime       time.Duration // startsecs
	StartRetries    int
	ExitCodes       []int
	StopSignal      syscall.Signal
	StopSignalGiven bool
	StopWait        time.Duration // stopwaitsecs
	StopWaitGiven   bool
	StopAsGroup     bool
	KillAsGroup     bool

	User      *User        // nil leaves it unchanged
	Directory string       // empty leaves it unchanged
	Umask     *fs.FileMode // nil leaves it unchanged
	// Environment holds the section's own variables; Config.Environment has them all.
	Environment map[string]string
	ServerURL   string // empty when there is no server

	// With RedirectStderr, Stderr is a copy of Stdout.
	RedirectStderr bool
	Stdout, Stderr Log
}

// FullName is the name that supervisorctl shows: NAME, or GROUP:NAME.
func (p Process) FullName() string {
	if p.Group == p.Name {
		return p.Name
	}
	return p.Group + ":" + p.Name
}

// Environment returns, sorted, each NAME=VALUE that p gets on top of the inherited ones.
func (c *Config) Environment(p Process) []string {
	all := map[string]string{"SUPERVISOR_ENABLED": "1", "SUPERVISOR_PROCESS_NAME": p.Name, "SUPERVISOR_GROUP_NAME": p.Group}
	if p.ServerURL != "" {
		all["SUPERVISOR_SERVER_URL"] = p.ServerURL
	}
	if c.locale != "" {
		all["LC_CTYPE"] = c.locale
	}
	maps.Copy(all, c.Daemon.Environment)
	maps.Copy(all, p.Environment)
	var list []string
	for name, value := range all {
		list = append(list, name+"="+value)
	}
	slices.Sort(list)
	return list
}

// Restart is a value of autorestart.
type Restart string

// The values of autorestart.
const (
	RestartNever      Restart = "false"
	RestartAlways     Restart = "true"
	RestartUnexpected Restart = "unexpected"
)

// LogLevel is a value of loglevel.
type LogLevel string

// The values of loglevel.
const (
	LevelCritical LogLevel = "critical"
	LevelError    LogLevel = "error"
	LevelWarn     LogLevel = "warn"
	LevelInfo     LogLevel = "info"
	LevelDebug    LogLevel = "debug"
	LevelTrace    LogLevel = "trace"
	LevelBlather  LogLevel = "blather"
)

// Log says where a stream of output goes. Only ToFile has a Path.
type Log struct {
	To       Destination
	Path     string
	MaxBytes int64 // 0 never rotates
	Backups  int
	// Auto means that supervisord would choose a file.
	Auto bool
	// Copied means that a listener subscribes to the log events that EventsEnabled turns on.
	EventsEnabled, Copied bool
}

// Destination is a kind of place for output.
type Destination string

// AUTO, /dev/stdout and their like become candor's own streams.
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

// Credentials are what a server demands. The password may be {SHA} and a hexadecimal SHA-1.
type Credentials struct{ Username, Password string }

// UnixServer is a [unix_http_server] section.
type UnixServer struct {
	Path        string
	Mode        fs.FileMode
	UID, GID    int          // -1 leaves it unchanged
	Credentials *Credentials // nil admits everyone
}

// InetServer is an [inet_http_server] section.
type InetServer struct {
	Host        string // empty means every IPv4 address
	Port        int
	Credentials *Credentials // nil admits everyone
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

// Notice is a warning about a place in a file. Load's errors are Notices too.
type Notice struct {
	Position
	Text string
}

func (n Notice) String() string { return n.Position.String() + ": " + n.Text }
func (n Notice) Error() string  { return n.String() }

func variables(environ []string) map[string]string {
	all := make(map[string]string, len(environ))
	for _, pair := range environ {
		if name, value, ok := strings.Cut(pair, "="); ok {
			all[name] = value
		}
	}
	return all
}
