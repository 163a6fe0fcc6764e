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

// This file finds values that are valid, and probably not what was meant. Each
// gets a warning and never an error: the guess may be wrong, and the database must start.

const (
	unexpandedAdvice = "has a variable or ~ that nothing has expanded, and candor takes it literally; write the value itself, or $(NAME) in Kubernetes"
	noBreakAdvice    = "has a no-break space, as text copied from a web page may; replace it with a plain space"
	oneWordAdvice    = "is one word because of its quotes, and no program has that name; remove the quotes around the whole command"
)

const noBreakSpace = "\u00a0"

// doubts words what looks wrong with a value, as typed and as cleaned. Each goes on a sentence that begins with the value.
func (s *Setting) doubts(typed, value string) (doubts []string) {
	switch {
	case strings.Contains(value, noBreakSpace):
		doubts = append(doubts, noBreakAdvice)
	case isOneWordByMistake(s.commandLine(value)):
		doubts = append(doubts, oneWordAdvice)
	case s.isUnexpanded(value):
		doubts = append(doubts, unexpandedAdvice)
	case s.Kind == Path && isOneOf(value, "true", "yes", "on", "enabled", "1", "0"):
		doubts = append(doubts, "is taken as a relative path, and not as a switch; give the full path, or off")
	case s.Kind == Path && isOneOf(value, "null", "nil", "<nil>", "<no value>", "undefined"):
		doubts = append(doubts, "is what a template prints for a value that is not set, and candor takes it for a relative path; give the full path, or off")
	case s.Kind == Path && strings.Contains(value, " #"):
		doubts = append(doubts, "seems to end in a comment, which candor takes for a part of the path; put the comment on a line of its own")
	case s.Kind == Path && strings.Contains(value, ":/"):
		doubts = append(doubts, "looks like a volume's SOURCE:TARGET, and candor takes it for one path; give only the path inside the container")
	}
	if s.Kind == Path && unquote(typed) != typed {
		doubts = append(doubts, "came with its quotes left in, which candor has dropped; remove them, as no shell reads this value")
	}
	if s.doubt != nil {
		if doubt := s.doubt(value); doubt != "" {
			doubts = append(doubts, doubt)
		}
	}
	return doubts
}

// commandLine returns the command line that a value is or holds, or "".
func (s *Setting) commandLine(value string) string {
	if line, ok := strings.CutPrefix(value, "exec:"); s.Kind == Command || s.Kind == Check && ok {
		return line
	}
	return ""
}

// isUnexpanded finds the placeholders of shells, Kubernetes, supervisord and templates.
// A $ in the middle of a word is left alone, since a password may have one.
func (s *Setting) isUnexpanded(value string) bool {
	if s.commandLine(value) != "" {
		return false // a shell expands its variables
	}
	for _, opening := range [...]string{"${", "$(", "%(", "{{"} {
		if strings.Contains(value, opening) {
			return true
		}
	}
	for part := range strings.FieldsFuncSeq(value, func(r rune) bool { return strings.ContainsRune("/:@,=", r) }) {
		if len(part) > 1 && part[0] == '$' && (part[1] < '0' || part[1] > '9') {
			return true
		}
	}
	return value == "~" || strings.HasPrefix(value, "~/")
}

func isOneWordByMistake(line string) bool {
	list, _ := text.SplitWords(line)
	if len(list) != 1 || !strings.ContainsAny(list[0], " \t") {
		return false
	}
	_, err := os.Lstat(list[0])
	return err != nil
}

// doubtOKCodes is for those who mean to add a code to 0, as systemd's SuccessExitStatus does.
func doubtOKCodes(value string) string {
	list, err := exitcode.ParseList(value)
	if err != nil || list.Matches(exitcode.Ending{Code: 0}) {
		return ""
	}
	return "leaves out 0, so exit code 0 is a failure; add 0 to the list, or use stop-codes for a code that follows a stop"
}

// doubtProgram words what looks wrong with a program's command, or with its settings taken together.
func doubtProgram(p *model.Program, environ []string) (warnings []string) {
	environ = slices.Concat(p.Env, environ)
	if len(p.Command) > 0 && unquote(p.Command[0]) != p.Command[0] {
		warnings = append(warnings, "the command of "+p.Name+" has its quotes left in; remove them, as no shell reads it")
	}
	if len(p.Command) > 0 && strings.Contains(p.Command[0], noBreakSpace) {
		warnings = append(warnings, "the command of "+p.Name+" "+noBreakAdvice)
	}
	// Any other command may mean the text, as envsubst and printf do. A database never does.
	isDatabase := p.Preset != "" || database.Recognise("", p.Command) != nil
	if name := unexpandedArgument(p.Command, environ); name != "" && isDatabase {
		warnings = append(warnings, fmt.Sprintf("the command of %s gets the text $%s and not that variable's value, as no shell reads it; write the value itself, or $(%[2]s) in Kubernetes", p.Name, name))
	}
	if dir := otherDataDir(p, environ); dir != "" {
		warnings = append(warnings, fmt.Sprintf("%s seems to keep its data in %s, and data-dir guards %s; check --data-dir", p.Name, dir, p.Data.Dir))
	}
	waitsForReady := p.HasReadyChecks() || p.PIDFile != ""
	if p.Main && !waitsForReady && max(p.StartTimeout, p.StallTimeout) > 0 {
		warnings = append(warnings, "start-timeout and stall-timeout have no effect on "+p.Name+", which is ready as soon as it runs; add --ready or --preset")
	}
	asksProgram := func(c model.Check) bool { return c.Live && c.Kind != model.DiskCheck }
	if p.ExitOnUnhealthy && !p.HasReadyChecks() && slices.ContainsFunc(p.Checks, asksProgram) {
		warnings = append(warnings, p.Name+" counts as ready as soon as it runs, so on-unhealthy exit will stop it if it is slow to start; give its live check as --ready too")
	}
	return warnings
}

// unexpandedArgument returns the name of a variable that is set, and that an argument names in place of its value.
// Arguments may be secret, so nothing else is reported. What follows an option like -c is a script, and is left to its shell.
func unexpandedArgument(command, environ []string) string {
	for _, word := range command {
		if len(word) > 1 && word[0] == '-' && word[1] != '-' && strings.HasSuffix(word, "c") {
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

// otherDataDir returns where the server has been told to keep its data, if the guard is on none of the places named.
func otherDataDir(p *model.Program, environ []string) (other string) {
	db := database.Find(p.Preset)
	if db == nil || db.DataDirs == nil || p.Data.Dir == "" {
		return ""
	}
	overlaps := func(a, b string) bool { return Within(a, b) || Within(b, a) }
	for _, dir := range slices.Backward(db.DataDirs(p.Command, environ)) {
		dir = filepath.Clean(p.Path(dir))
		// Debian starts Postgres on a directory in /etc, whose files say where the data is.
		if !filepath.IsAbs(dir) || Within("/etc", dir) || overlaps(dir, p.Data.Dir) || overlaps(linux.WithoutLinks(dir), linux.WithoutLinks(p.Data.Dir)) {
			return ""
		}
		other = dir
	}
	return other
}
