package database

import (
	"slices"
	"strings"

	"github.com/candor-init/candor/internal/model"
)

// Patterns matches a line if any one of them does. A pattern is lower-case text
// that may be anywhere in the line, whose own case does not count. A * stands
// for any text, and a ^ in front ties the pattern to the start of the line.
type Patterns []string

// match takes a line that is already in lower case.
func (p Patterns) match(line string) bool {
	return slices.ContainsFunc(p, func(pattern string) bool { return fits(pattern, line) })
}

func fits(pattern, line string) bool {
	pattern, anchored := strings.CutPrefix(pattern, "^")
	for part := range strings.SplitSeq(pattern, "*") {
		before, after, found := strings.Cut(line, part)
		if !found || anchored && before != "" {
			return false
		}
		line, anchored = after, false
	}
	return true
}

// Sign is the lines that name one cause.
type Sign struct {
	Cause model.Cause
	Lines Patterns
	// Advice is for lines that would otherwise pass for something else, and so outranks their other signs. The Cause may then be empty.
	Advice string
}

func (s Sign) depth() int {
	if s.Cause == "" && s.Advice != "" {
		return depth(model.BadConfig)
	}
	return depth(s.Cause)
}

// Signs is how to read one kind of server's output, besides what holds for any program.
type Signs struct {
	// Causes is the server's own ways to name a cause.
	Causes []Sign
	// Outlived is lines that name no cause, and show that the errors before them did not end the server.
	Outlived Patterns
	// Noise is lines that never explain an ending, whatever they say: those that
	// repeat a client's words, and complaints that the server makes and goes on.
	Noise Patterns
	// Details is lines that add to the one above, and are noise if that is.
	Details Patterns
	// SessionErrors is lines that end the server while it starts, but only one client's session once it serves.
	SessionErrors Patterns
	// ShutDown is lines after which it serves no more, so that what follows is another start's.
	ShutDown Patterns
	// Errors is lines that report an error with no word such as ERROR to mark them.
	Errors Patterns
	// Afterwords is errors that only say that there has been one.
	Afterwords Patterns
	// Dying is lines after which the server does not go on, though it may take a while to end.
	Dying Patterns
	// Recovered is lines which show that it has survived whatever came before.
	Recovered Patterns
	// Continued is lines whose message goes on in the next.
	Continued Patterns
	// Sequels is lines that add to the error above, and are quoted with it.
	Sequels Patterns
	// RefusesStop is lines with which it declines a stop signal, and goes on serving.
	RefusesStop Patterns
	Milestones  Milestones
	// JVM says that it runs in one, so that a JVM's banner can be its own.
	JVM bool

	// Phrases is what the pod's status may have of its errors, besides the fixed text of Causes.
	Phrases Phrases
	// Settings is the names that it knows or once knew, in lower case and with _ for -. A line is a name, or a prefix and its endings.
	Settings string

	// Advice is what to do about a cause, besides what holds for any server.
	Advice []Advice
}

// Advice is a sentence or two for the person on call. Whatever it names that can lose data, it says so.
type Advice struct {
	Cause model.Cause
	Text  string
}

// AdviceOn returns the advice for a cause, if there is any.
func (s *Signs) AdviceOn(c model.Cause) string {
	for _, advice := range s.Advice {
		if advice.Cause == c {
			return advice.Text
		}
	}
	return ""
}

// Unknown is for a program of which candor knows nothing, and which may therefore be a JVM.
var Unknown = Signs{JVM: true}

// systemErrors is the C library's texts, which Go and Java repeat. Servers also
// print them in passing, so they count only in a line that is not marked as harmless.
var systemErrors = []Sign{
	{Cause: model.DiskFull, Lines: Patterns{"no space left on device", "disk quota exceeded", "quota exceeded (os error", "enospc", "database or disk is full"}},
	{Cause: model.FileLimit, Lines: Patterns{"too many open files", "no file descriptors available"}},
	{Cause: model.Permission, Lines: Patterns{"permission denied", "read-only file system", "accessdeniedexception"}},
	// A seccomp filter also answers "not permitted", and Galera prints a script's exit code 1 as that. So it counts only for owners, modes and users.
	{Cause: model.Permission, Lines: Patterns{
		"chown*not permitted", "chmod*not permitted", "chgrp*not permitted", "permissions*not permitted", "failed switching to*not permitted",
		"setgroups*not permitted", "setresuid*not permitted", "handle-open*not permitted",
	}},
	{Cause: model.PortInUse, Lines: Patterns{"address already in use", "address in use", "eaddrinuse"}},
	{Cause: model.BadConfig, Lines: Patterns{"bind*cannot assign requested address"}},
	{
		Cause: model.Permission, Lines: Patterns{"bind: permission denied", " bind *permission denied", "bindexception: permission denied"},
		Advice: "Choose a port above 1023, or give the container the capability NET_BIND_SERVICE. If it names a socket's file, let the server's user write there.",
	},
	{Advice: oldCPU, Lines: Patterns{
		"illegal instruction", "^sigill: ", "got signal 4 ", "by signal: 4,", "invalid operation at address", "cpu does not support x86-64", "requires a processor with",
	}},
	{Advice: "The image's allocator was built for smaller memory pages than this kernel has. Use another build of the server, or a kernel with 4 KiB pages.", Lines: Patterns{"<jemalloc>: unsupported system page size"}},
}

const oldCPU = "This CPU probably lacks instructions that the image was built for, such as AVX. Use a newer node, let its virtual machine pass the host's CPU through, or use a build for older ones."

// OpenKey is the advice for a server that refuses a key which others may read.
const OpenKey = "Only the server's user may own and read that key: chmod 600 it. For a Secret, set defaultMode, or copy the file in an init container."

// StrayFiles is the advice for a server that will make a new database only in an empty directory.
const StrayFiles = "Its data directory holds files, but no database that it knows. If they are only the volume's own, such as lost+found, put the data in a subdirectory. Otherwise check the mount, and copy them before you remove any."

// runtimeErrors is what the JVM, Go, the C library and shells print for any program.
var runtimeErrors = []Sign{
	{Cause: model.BadConfig, Lines: Patterns{
		"^unrecognized vm option", "^unrecognized option: ", "^improperly specified vm option", "^invalid maximum heap size", "^invalid initial heap size",
		"^initial heap size set to a larger value", "^flag provided but not defined", "^invalid value * for flag", "environment variable is empty or not set",
		"^error occurred during*multiple garbage collectors", "^error occurred during*too small", "^error occurred during*initial heap size set to", "^error opening zip file or jar manifest",
		"^invalid -xlog option",
	}},
	{Cause: model.Crash, Lines: bugs},
}

var bugs = Patterns{
	"^# a fatal error has been detected by the java runtime", "^panic: runtime error", "^fatal error: concurrent map", "^fatal error: unexpected signal",
	"^unexpected fault address", "^sigsegv: ", "^sigbus: ", "^sigabrt: ", "^segmentation fault", ": line * segmentation fault",
	"stack smashing detected", "^double free or corruption", ": assertion `*' failed.",
}

// crashReports is how a report begins. Not each shows a bug: Go and C++ programs also give up in this way on what they find around them.
var crashReports = slices.Concat(bugs, Patterns{"^panic: ", "^terminate called ", "^sigill: ", "^illegal instruction", ": line * illegal instruction"})

// memoryFaults is how servers that catch the signal say that it was SIGSEGV.
var memoryFaults = Patterns{"signal 11", "signal: 11", "sigsegv", "segmentation fault", "invalid access at address"}

// heapBanners is what the JVM itself prints. They are tied to the start of the
// line, where a logger puts its own prefix and a client can put nothing.
var heapBanners = Patterns{
	"^java.lang.outofmemoryerror", "^# java.lang.outofmemoryerror", "^caused by: java.lang.outofmemoryerror",
	"^terminating due to java.lang.outofmemoryerror", "^aborting due to java.lang.outofmemoryerror",
	"^exception in thread \"*\" java.lang.outofmemoryerror", "^exception: java.lang.outofmemoryerror thrown",
}

// jvmGivesUp is the banners that a JVM prints as it ends itself. The others are exceptions, which a program may survive.
var jvmGivesUp = Patterns{"^# java.lang.outofmemoryerror", "^terminating due to java.lang.", "^aborting due to java.lang."}

var jvmAfterwords = Patterns{"could not create the java virtual machine", "a fatal exception has occurred"}

// notTheHeap is the OutOfMemoryError of a JVM that has met the limit on pids, which no memory would cure.
var notTheHeap = Patterns{"unable to create*native thread"}
