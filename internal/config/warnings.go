package config

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/candor-init/candor/exitcode"
	"github.com/candor-init/candor/internal/database"
	"github.com/candor-init/candor/internal/linux"
	"github.com/candor-init/candor/internal/model"
	"github.com/candor-init/candor/internal/text"
)

// This file finds values of settings that are valid, but probably not what the user meant. Each gets a warning
// and never an error, because the value may be intended after all, and an error would keep the database from starting.

const (
	unexpandedWarning = "has a variable or ~ that nothing has expanded, and candor takes it literally; " +
		"write the value itself, or $(NAME) in Kubernetes"
	noBreakWarning = "has a no-break space, as text copied from a web page may; replace it with a plain space"
	oneWordWarning = "is one word because of its quotes, and no program has that name; remove the quotes around the whole command"
)

const noBreakSpace = "\u00a0"

// valueWarnings describes what looks wrong with a value. raw is the value as the user wrote it, and value is its normalised form.
// Each warning completes a sentence whose subject is the value.
func (s *Setting) valueWarnings(raw, value string) (warnings []string) {
	switch {
	case strings.Contains(value, noBreakSpace):
		warnings = append(warnings, noBreakWarning)
	case isOneWordByMistake(s.commandLine(value)):
		warnings = append(warnings, oneWordWarning)
	case s.isUnexpanded(value):
		warnings = append(warnings, unexpandedWarning)
	case s.Kind == Path && isOneOf(value, "true", "yes", "on", "enabled", "1", "0"):
		warnings = append(warnings, "is taken as a relative path, and not as a switch; give the full path, or off")
	case s.Kind == Path && isOneOf(value, "null", "nil", "<nil>", "<no value>", "undefined"):
		warnings = append(warnings, "is what a template prints for a value that is not set, and candor takes it for a relative path; "+
			"give the full path, or off")
	case s.Kind == Path && strings.Contains(value, " #"):
		warnings = append(warnings, "seems to end in a comment, which candor takes for a part of the path; "+
			"put the comment on a line of its own")
	case s.Kind == Path && strings.Contains(value, ":/"):
		warnings = append(warnings, "looks like a volume's SOURCE:TARGET, and candor takes it for one path; "+
			"give only the path inside the container")
	}
	if s.Kind == Path && unquote(raw) != raw {
		warnings = append(warnings, "came with its quotes left in, which candor has dropped; remove them, as no shell reads this value")
	}
	if s.warn != nil {
		if warning := s.warn(value); warning != "" {
			warnings = append(warnings, warning)
		}
	}
	return warnings
}

// commandLine returns the command line in a value: all of --pre-stop, or what follows exec: in --ready or --live. Else it returns "".
func (s *Setting) commandLine(value string) string {
	if line, ok := strings.CutPrefix(value, "exec:"); s.Kind == Command || s.Kind == Check && ok {
		return line
	}
	return ""
}

// isUnexpanded reports whether a value still has a placeholder of a shell, Kubernetes, supervisord or a template.
// A $ in the middle of a word is left alone, since a password may have one.
func (s *Setting) isUnexpanded(value string) bool {
	if s.commandLine(value) != "" {
		return false // A shell will expand the variables of a command line.
	}
	for _, opening := range [...]string{"${", "$(", "%(", "{{"} {
		if strings.Contains(value, opening) {
			return true
		}
	}
	// A variable may also begin a part of a path or a URL, as in $PGDATA/run or redis://:$PASSWORD@db.
	for part := range strings.FieldsFuncSeq(value, func(r rune) bool { return strings.ContainsRune("/:@,=", r) }) {
		if len(part) > 1 && part[0] == '$' && (part[1] < '0' || part[1] > '9') {
			return true
		}
	}
	return value == "~" || strings.HasPrefix(value, "~/")
}

// isOneWordByMistake reports whether quotes enclose a whole command line, as in "nodetool drain", and no file has that name.
func isOneWordByMistake(line string) bool {
	list, _ := text.SplitWords(line)
	if len(list) != 1 || !strings.ContainsAny(list[0], " \t") {
		return false
	}
	_, err := os.Lstat(list[0])
	return err != nil
}

// warnIfZeroIsNotOK warns of an --ok-codes without 0. The list replaces the default of 0, whereas systemd's SuccessExitStatus adds to it.
func warnIfZeroIsNotOK(value string) string {
	list, err := exitcode.ParseList(value)
	if err != nil || list.Matches(exitcode.Ending{Code: 0}) {
		return ""
	}
	return "leaves out 0, so exit code 0 is a failure; add 0 to the list, or use stop-codes for a code that follows a stop"
}

// warnings describes what looks wrong with a program's command, or with its settings taken together.
func (p *program) warnings(environ []string) (warnings []string) {
	environ = slices.Concat(p.Env, environ)
	if len(p.Command) > 0 && unquote(p.Command[0]) != p.Command[0] {
		warnings = append(warnings, "the command of "+p.Name+" has its quotes left in; remove them, as no shell reads it")
	}
	if len(p.Command) > 0 && strings.Contains(p.Command[0], noBreakSpace) {
		warnings = append(warnings, "the command of "+p.Name+" "+noBreakWarning)
	}
	// A database never wants a literal $NAME as an argument, but other commands do, such as envsubst and printf.
	isDatabase := p.Preset != "" || database.Recognise("", p.Command) != nil
	if name := unexpandedArgument(p.Command, environ); name != "" && isDatabase {
		warnings = append(warnings, fmt.Sprintf("the command of %s gets the text $%s and not that variable's value, as no shell reads it; "+
			"write the value itself, or $(%[2]s) in Kubernetes", p.Name, name))
	}
	if dir := p.unguardedDataDir(environ); dir != "" {
		warnings = append(warnings, fmt.Sprintf("%s seems to keep its data in %s, and data-dir guards %s; check --data-dir",
			p.Name, dir, p.Data.Dir))
	}
	waitsForReady := p.HasReadyChecks() || p.PIDFile != ""
	if p.Main && !waitsForReady && max(p.StartTimeout, p.StallTimeout) > 0 {
		warnings = append(warnings, "start-timeout and stall-timeout have no effect on "+p.Name+", which is ready as soon as it runs; "+
			"add --ready or --preset")
	}
	isLiveCheckOfServer := func(c model.Check) bool { return c.Live && c.Kind != model.DiskCheck }
	if p.ExitOnUnhealthy && !p.HasReadyChecks() && slices.ContainsFunc(p.Checks, isLiveCheckOfServer) {
		warnings = append(warnings, p.Name+" counts as ready as soon as it runs, so on-unhealthy exit will stop it if it is slow to start; "+
			"give its live check as --ready too")
	}
	return warnings
}

// unexpandedArgument returns NAME if an argument has a literal $NAME and that variable is set, or else "". An unset NAME could be
// a part of a password, so it is not reported. Arguments after an option like -c are skipped, as they are a script that a shell expands.
func unexpandedArgument(command, environ []string) string {
	for _, word := range command {
		isShortOptions := strings.HasPrefix(word, "-") && !strings.HasPrefix(word, "--")
		if isShortOptions && strings.HasSuffix(word, "c") {
			break
		}
		rest, ok := strings.CutPrefix(word[strings.IndexByte(word, '=')+1:], "$")
		name, _, _ := strings.Cut(rest, "/")
		name = strings.Trim(name, "{}()")
		if ok && name != "" && model.Getenv(environ, name) != "" {
			return name
		}
	}
	return ""
}

// unguardedDataDir returns the database's data directory according to its command line or environment, such as PGDATA, if --data-dir
// points somewhere else. It returns "" if --data-dir overlaps any directory found that way, or if the directory is unclear.
func (p *program) unguardedDataDir(environ []string) (unguarded string) {
	if p.db == nil || p.db.DataDirs == nil || p.Data.Dir == "" {
		return ""
	}
	overlaps := func(a, b string) bool { return dirContains(a, b) || dirContains(b, a) }
	for _, dir := range slices.Backward(p.db.DataDirs(p.Command, environ)) {
		dir = filepath.Clean(p.Path(dir))
		// Debian starts Postgres on a directory in /etc, whose files say where the data is.
		isUnclear := !filepath.IsAbs(dir) || dirContains("/etc", dir)
		if isUnclear || overlaps(dir, p.Data.Dir) || overlaps(linux.ResolveSymlinks(dir), linux.ResolveSymlinks(p.Data.Dir)) {
			return ""
		}
		unguarded = dir
	}
	return unguarded
}
