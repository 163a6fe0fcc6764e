package conf

import (
	"cmp"
	"sort"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/candor-init/candor/internal/model"
)

const defaultPriority = 999

// group is a [group:x] section, or the group that a [program:x] or [eventlistener:x] section forms by itself.
type group struct {
	name      string
	position  Position
	priority  int
	processes []Process
}

// readGroups returns all groups in start order.
func (l *loader) readGroups() []group {
	var groups []group
	for _, kind := range []string{"group:", "program:", "eventlistener:"} {
		for _, section := range l.doc.sections {
			// Groups are read first, so section.used is set for a [program:x] that a [group:x] has already taken as a member.
			if !strings.HasPrefix(section.name, kind) || section.used || l.err != nil {
				continue
			}
			s := l.openSection(section)
			g := group{name: s.nameAfterColon(), position: section.Position, priority: defaultPriority}
			switch kind {
			case "group:":
				g.processes = s.groupMembers(g.name)
			case "program:":
				g.processes = s.readProgram(g.name)
			default:
				g.processes, g.priority = s.readListeners(g.name), listenerPriority
			}
			g.priority = get(s, "priority", g.priority, parseInt)
			groups = append(groups, g)
		}
	}
	sort.SliceStable(groups, func(i, j int) bool {
		a, b := groups[i], groups[j]
		return cmp.Or(cmp.Compare(a.priority, b.priority), cmp.Compare(a.name, b.name)) < 0
	})
	return groups
}

// allProcesses returns the processes of all groups in start order. Of two with the same name, it keeps the first.
func (l *loader) allProcesses(serverURL string) []Process {
	var all []Process
	groupSeen, processSeen := map[string]bool{}, map[ProcessID]bool{}
	for _, g := range l.readGroups() {
		if groupSeen[g.name] {
			l.warnAt(g.position, "this section is ignored: another group or program has the same name")
			continue
		}
		groupSeen[g.name] = true
		sort.SliceStable(g.processes, func(i, j int) bool {
			a, b := g.processes[i], g.processes[j]
			return cmp.Or(cmp.Compare(a.Priority, b.Priority), cmp.Compare(a.Name, b.Name)) < 0
		})
		for _, p := range g.processes {
			if processSeen[p.ProcessID] {
				l.warnAt(p.SectionPosition, "a process of this section is ignored: another in its group has the same name")
				continue
			}
			processSeen[p.ProcessID] = true
			p.ServerURL, p.GroupPriority = cmp.Or(p.ServerURL, serverURL), g.priority
			all = append(all, p)
		}
	}
	setTeeOnLogs(all)
	return all
}

// nameAfterColon returns the x of [kind:x].
func (s *sectionReader) nameAfterColon() string {
	_, text, _ := strings.Cut(s.section.name, ":")
	name, err := parseName(text)
	if err != nil {
		s.failAt(s.section.Position, "the name of this section "+err.Error())
	}
	return name
}

// groupMembers reads the programs that a [group:x] section lists.
func (s *sectionReader) groupMembers(groupName string) []Process {
	list := get(s, "programs", "", parseText)
	if list == "" {
		return nil
	}
	var processes []Process
	for i, name := range strings.Split(list, ",") {
		switch section := s.doc.byName["program:"+trim(name)]; {
		case s.err != nil:
			return nil
		case section != nil:
			processes = append(processes, s.openSection(section).readProgram(groupName)...)
		case s.doc.byName["fcgi-program:"+trim(name)] == nil:
			s.fail("programs", "has no [program:x] section for its name number "+strconv.Itoa(i+1)+"; add one or remove the name")
		}
	}
	return processes
}

// readProgram returns the processes of a [program:x] section. The key numprocs says how many there are.
func (s *sectionReader) readProgram(groupName string) []Process {
	p := Process{ProcessID: ProcessID{Group: groupName}, Section: s.nameAfterColon(), SectionPosition: s.section.Position}
	s.bindings["program_name"], s.bindings["group_name"] = binding{text: p.Section}, binding{text: groupName}

	p.Priority = get(s, "priority", defaultPriority, parseInt)
	p.AutoStart = get(s, "autostart", true, parseBool)
	p.AutoRestart = get(s, "autorestart", model.OnFailure, parseAutoRestart)
	p.MinUptime = get(s, "startsecs", time.Second, parseSeconds)
	p.StartRetries = get(s, "startretries", 3, parseCount)
	p.ExitCodes = get(s, "exitcodes", []int{0}, parseExitCodes)
	p.StopSignal, p.StopSignalGiven = get(s, "stopsignal", syscall.SIGTERM, ParseSignal), s.has("stopsignal")
	p.StopWait, p.StopWaitGiven = get(s, "stopwaitsecs", 10*time.Second, parseSeconds), s.has("stopwaitsecs")
	p.StopAsGroup = get(s, "stopasgroup", false, parseBool)
	p.KillAsGroup = get(s, "killasgroup", p.StopAsGroup, parseBool)
	p.RedirectStderr = get(s, "redirect_stderr", false, parseBool)
	p.User = get(s, "user", nil, parseUser)
	p.Umask = get(s, "umask", nil, parseMode)
	p.ServerURL = get(s, "serverurl", "", parseText)
	if strings.EqualFold(trim(p.ServerURL), "auto") {
		p.ServerURL = ""
	}
	if p.StopAsGroup && !p.KillAsGroup {
		s.fail("killasgroup", "must be true when stopasgroup is")
	}

	count, first := get(s, "numprocs", 1, parseCount), get(s, "numprocs_start", 0, parseInt)
	if count > maxProcesses-s.processCount {
		s.fail("numprocs", "makes more than 1,000 processes in all; run fewer")
	}
	if count > 1 && (!s.has("process_name") || !strings.Contains(s.entry("process_name").value(), "%(process_num)")) {
		s.fail("process_name", "must contain %(process_num)d when numprocs is over 1")
	}
	s.bindings["numprocs"] = binding{strconv.Itoa(count), true}
	var processes []Process
	for i := 0; i < count && s.err == nil; i++ {
		s.bindings["process_num"] = binding{strconv.Itoa(first + i), true}
		processes = append(processes, s.completeProcess(p))
		s.processCount++
	}
	return processes
}

// completeProcess fills in p from the keys that can differ between a section's processes.
func (s *sectionReader) completeProcess(p Process) Process {
	p.Environment = get(s, "environment", nil, s.parseEnvironment)
	s.processEnv = p.Environment
	s.require("command")
	p.Argv = get(s, "command", nil, parseCommand)
	p.Name = get(s, "process_name", p.Section, parseName)
	p.Directory = get(s, "directory", "", parseText)
	p.Stdout = s.readLog("stdout_logfile", ToStdout, Log{To: ToStdout, Auto: true})
	p.Stdout.EventsEnabled = get(s, "stdout_events_enabled", false, parseBool)
	p.Stderr = p.Stdout
	if !p.RedirectStderr {
		p.Stderr = s.readLog("stderr_logfile", ToStderr, Log{To: ToStderr, Auto: true})
		p.Stderr.EventsEnabled = get(s, "stderr_events_enabled", false, parseBool)
	}
	s.processEnv = nil
	return p
}
