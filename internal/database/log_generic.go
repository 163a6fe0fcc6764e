package database

import (
	"slices"

	"github.com/candor-init/candor/internal/model"
)

// This file holds the patterns that apply to any program's output: those of the C library, shells, Go and the JVM.

const (
	oldCPUAdvice = "This CPU probably lacks instructions that the image was built for, such as AVX. " +
		"Use a newer node, let its virtual machine pass the host's CPU through, or use a build for older ones."
	keyModeAdvice = "Only the server's user may own and read that key: chmod 600 it. " +
		"For a Secret, set defaultMode, or copy the file in an init container."
	strayFilesAdvice = "Its data directory holds files, but no database that it knows. " +
		"If they are only the volume's own, such as lost+found, put the data in a subdirectory. " +
		"Otherwise check the mount, and copy them before you remove any."
)

// systemErrors are the C library's error texts, which Go and Java repeat. Servers also print them in warnings,
// so they count only in a line that reports an error.
var systemErrors = []CauseRule{
	{Cause: model.DiskFull, Lines: Patterns{
		"no space left on device", "disk quota exceeded", "quota exceeded (os error", "enospc", "database or disk is full",
	}},
	{Cause: model.FileLimit, Lines: Patterns{"too many open files", "no file descriptors available"}},
	{Cause: model.Permission, Lines: Patterns{"permission denied", "read-only file system", "accessdeniedexception"}},
	// "Operation not permitted" (EPERM) shows a permission problem only after a change of owner, mode or user, or when MongoDB opens
	// a file. Elsewhere it may come from a seccomp filter, or from MySQL's Galera plugin, which prints a script's exit code 1 as errno 1.
	{Cause: model.Permission, Lines: Patterns{
		"chown*not permitted", "chmod*not permitted", "chgrp*not permitted", "permissions*not permitted",
		"failed switching to*not permitted", "setgroups*not permitted", "setresuid*not permitted", "handle-open*not permitted",
	}},
	{Cause: model.PortInUse, Lines: Patterns{"address already in use", "address in use", "eaddrinuse"}},
	{Cause: model.BadConfig, Lines: Patterns{"bind*cannot assign requested address"}},
	{
		Cause: model.Permission, Lines: Patterns{"bind: permission denied", " bind *permission denied", "bindexception: permission denied"},
		Advice: "Choose a port above 1023, or give the container the capability NET_BIND_SERVICE. " +
			"If it names a socket's file, let the server's user write there.",
	},
	{Advice: oldCPUAdvice, Lines: Patterns{
		"illegal instruction", "^sigill: ", "got signal 4 ", "by signal: 4,", "invalid operation at address", "cpu does not support x86-64",
		"requires a processor with",
	}},
	{
		Lines: Patterns{"<jemalloc>: unsupported system page size"},
		Advice: "The image's allocator was built for smaller memory pages than this kernel has. " +
			"Use another build of the server, or a kernel with 4 KiB pages.",
	},
}

// runtimeErrors are what the JVM, Go, the C library and shells print when they end a program.
// Unlike systemErrors, they count as the cause of a failure even in a line that has no level such as ERROR.
var runtimeErrors = []CauseRule{
	{Cause: model.BadConfig, Lines: Patterns{
		"^unrecognized vm option", "^unrecognized option: ", "^improperly specified vm option", "^invalid maximum heap size",
		"^invalid initial heap size", "^initial heap size set to a larger value", "^flag provided but not defined",
		"^invalid value * for flag", "environment variable is empty or not set", "^error occurred during*multiple garbage collectors",
		"^error occurred during*too small", "^error occurred during*initial heap size set to", "^error opening zip file or jar manifest",
		"^invalid -xlog option",
	}},
	{Cause: model.Crash, Lines: bugReports},
}

// bugReports matches the first line of a crash report that shows a bug in the program.
var bugReports = Patterns{
	"^# a fatal error has been detected by the java runtime", "^panic: runtime error", "^fatal error: concurrent map",
	"^fatal error: unexpected signal", "^unexpected fault address", "^sigsegv: ", "^sigbus: ", "^sigabrt: ", "^segmentation fault",
	": line * segmentation fault", "stack smashing detected", "^double free or corruption", ": assertion `*' failed.",
}

// crashReports adds to bugReports the first lines that need not show a bug: a deliberate panic or abort, or an unsuitable CPU.
var crashReports = slices.Concat(bugReports, Patterns{
	"^panic: ", "^terminate called ", "^sigill: ", "^illegal instruction", ": line * illegal instruction",
})

var segfaultReports = Patterns{"signal 11", "signal: 11", "sigsegv", "segmentation fault", "invalid access at address"}

// jvmOutOfMemoryErrors matches an OutOfMemoryError as the JVM itself prints it. Each pattern is tied to the start of the line,
// so that a client's text, which is logged behind the logger's prefix, cannot match.
var jvmOutOfMemoryErrors = Patterns{
	"^java.lang.outofmemoryerror", "^# java.lang.outofmemoryerror", "^caused by: java.lang.outofmemoryerror",
	"^terminating due to java.lang.outofmemoryerror", "^aborting due to java.lang.outofmemoryerror",
	"^exception in thread \"*\" java.lang.outofmemoryerror", "^exception: java.lang.outofmemoryerror thrown",
}

// jvmThreadLimit matches the OutOfMemoryError of a JVM that has met the limit on pids, which more memory would not cure.
var jvmThreadLimit = Patterns{"unable to create*native thread"}

// jvmFatal matches what a JVM prints as it ends itself. Any other OutOfMemoryError is an exception, which a program may survive.
var jvmFatal = Patterns{"^# java.lang.outofmemoryerror", "^terminating due to java.lang.", "^aborting due to java.lang."}

// jvmVagueErrors matches the lines that follow a JVM's real error, and add nothing to it.
var jvmVagueErrors = Patterns{"could not create the java virtual machine", "a fatal exception has occurred"}

// javaExceptions matches the lines of a stack trace that name an exception. Such a line states no level, such as WARN or ERROR,
// so candor gives it the level of the log line above it.
var javaExceptions = Patterns{"^java.", "^javax.", "^org.", "^com.", "^io.", "^kafka.", "^caused by: "}

// javaStackFrames matches the other lines of a stack trace, once their indent is removed.
var javaStackFrames = Patterns{"^at ", "^... ", "^suppressed: "}

// uncaughtExceptions matches Java's exceptions that went past the logger, and so carry no level.
var uncaughtExceptions = Patterns{"^exception in thread ", "^exception (*) encountered"}

// errorHeadings matches errors of C++ and the JVM that have their message on the next line.
var errorHeadings = Patterns{"^terminate called after throwing", "^error occurred during initialization of vm"}

// shellErrors matches a shell's report that it could not run a line of its script.
var shellErrors = Patterns{
	": command not found", ": not found", ": unbound variable", ": parameter not set", ": syntax error",
	": line *: no such file or directory",
}

// shellTraces matches the commands that a shell echoes under `set -x`.
var shellTraces = Patterns{"^+ ", "^++ ", "^+++ "}

// clientErrors matches what psql and mysql print when a statement or a login fails in one of an image's init scripts.
// That ends the script, not the server.
var clientErrors = Patterns{
	"^psql:*: error:  ", "^error:  ", "^error 104*): access denied", "^error *: duplicate entry ",
	"^error *: you have an error in your sql",
}

// fatalWords matches the usual ways in which a program says that it cannot go on.
var fatalWords = Patterns{"fatal: ", "fatal error", "[fatal]", " fatal ", "^fatal ", "^boot failed"}

// chmodErrors matches errors that scripts often ignore, as the official images do when they do not run as root.
var chmodErrors = Patterns{"^chmod: ", "^chown: ", "^chgrp: "}

// errorWords matches lines that state no log level but read like an error. candor quotes one if it finds no line at level ERROR
// that says what went wrong.
var errorWords = Patterns{
	"error", "exception", "fail", "cannot ", "can't ", "could not ", "unable to ", "not found", "no such ", "invalid ", "denied",
	"not permitted", "refus", "must be set", "is not set", "null or not set", "is required",
}

// genericPhrases are error texts of the C library, shells, common tools, Go and Java that hold no secret, so that candor may
// quote them in a pod's status. [Phrases] explains the braces.
var genericPhrases = Phrases{
	"{errno}",
	"{connection refused|connection timed out|connection reset by peer|name or service not known|" +
		"temporary failure in name resolution|no such host}",
	"{cannot allocate memory|out of memory|invalid argument|function not implemented|operation not supported|" +
		"resource temporarily unavailable|broken pipe}",
	" {abspath}: {errno}", `"{abspath}": {errno}`, "'{abspath}': {errno}", "‘{abspath}’: {errno}", " {abspath} ({errno})",
	"{accessdenied|nosuchfile}exception: {abspath}", "^{mkdir|chown|chmod|chgrp|touch|cp|mv|rm|ln|ls|cat|sed|find|bash|sh}: ",
	"{cannot|can't} {create directory|create regular file|create|touch|access|open|remove|stat|move}",
	"changing {ownership|permissions} of", "^{abspath}: line {number}: ", "^{bash|sh}: line {number}: ", "^{abspath}: {number}: ",
	"bad interpreter", ": {variable}: {unbound variable|parameter not set|parameter null or not set|must be set}", "listen tcp",
	":{number}: {bind|listen}: ", ":{number}: address already in use", "failed to bind to", "flag provided but not defined: -{setting}",
	" for flag -{name}: ", "invalid value", "the {variable} environment variable is empty or not set",
	"{java|javax}.{lang|io|net|nio.file|net.ssl}.{name}{exception|error}",
	"outofmemoryerror: {java heap space|metaspace|direct buffer memory|gc overhead limit exceeded|unable to create native thread}",
	"there is insufficient memory for the java runtime environment", "unrecognized vm option '{name}'",
	"^error occurred during initialization of vm",
	"^{multiple garbage collectors selected|too small maximum heap|could not reserve enough space}",
	"runtime error: {invalid memory address or nil pointer dereference|index out of range|slice bounds out of range}",
	"segmentation {fault|violation}", "(core dumped)", "bus error",
	// The phrases below are from the errors of psql and mysql, which an image's entry point runs for its init scripts.
	"^psql:{path}:{number}: ", "^psql: error: ", "^error {number} ({name}) at line {number}", "^error {number} ({name})",
	"duplicate {entry|key value}", "violates {unique|not-null|foreign key|check} constraint", "syntax error",
	"you have an error in your sql syntax", "access denied for user", "password authentication failed",
	"{already exists|does not exist|doesn't exist}", "{extension|is not available}", "could not translate host name",
	"invalid integer value", "for connection option",
}

// labelPhrases are the levels and tags with which log lines begin, such as "FATAL: ". Alone they say nothing, so candor quotes
// one in a pod's status only if some other part of the same line is safe to quote too.
var labelPhrases = Phrases{
	"{fatal|panic|error|log|detail|hint|context|warning}: ", "{fatal|ssl|got} error", "[{error|fatal|warning}]",
	"[my-{number}] [{server|innodb}]", "innodb: ", "wsrep: ", "caused by: ",
}
