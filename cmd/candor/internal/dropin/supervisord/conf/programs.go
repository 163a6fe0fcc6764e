package conf

import (
	"cmp"
	"errors"
	"sort"
	"strconv"
	"strings"
	"syscall"
	"time"
)

const defaultPriority = 999

type group struct {
	name      string
	at        Position
	priority  int
	processes []Process
}

// allProcesses expands groups and numprocs, and returns the processes in start order.
func (l *loader) allProcesses(serverURL string) []Process {
	var groups []group
	for _, kind := range []string{"group:", "program:", "eventlistener:"} {
		for _, section := range l.doc.sections {
			// A program that is already used belongs to a group.
			if !strings.HasPrefix(section.name, kind) || section.used || l.err != nil {
				continue
			}
			s := l.scope(section)
			g := group{name: s.name(), at: section.Position}
			priority := defaultPriority
			switch kind {
			case "group:":
				g.processes = s.members(g.name)
			case "program:":
				g.processes = s.program(g.name)
			default:
				g.processes, priority = s.listeners(g.name), listenerPriority
			}
			g.priority = get(s, "priority", priority, parseInt)
			groups = append(groups, g)
		}
	}
	sort.SliceStable(groups, func(i, j int) bool {
		a, b := groups[i], groups[j]
		return cmp.Or(cmp.Compare(a.priority, b.priority), cmp.Compare(a.name, b.name)) < 0
	})
	var all []Process
	groupSeen, processSeen := map[string]bool{}, map[string]bool{}
	for _, g := range groups {
		if groupSeen[g.name] {
			l.warn(g.at, "this section is ignored: another group or program has the same name")
			continue
		}
		groupSeen[g.name] = true
		sort.SliceStable(g.processes, func(i, j int) bool {
			a, b := g.processes[i], g.processes[j]
			return cmp.Or(cmp.Compare(a.Priority, b.Priority), cmp.Compare(a.Name, b.Name)) < 0
		})
		for _, p := range g.processes {
			if processSeen[p.FullName()] {
				l.warn(p.Position, "a process of this section is ignored: another in its group has the same name")
				continue
			}
			processSeen[p.FullName()] = true
			p.ServerURL, p.GroupPriority = cmp.Or(p.ServerURL, serverURL), g.priority
			all = append(all, p)
		}
	}
	markCopied(all)
	return all
}

// name returns the x of [kind:x].
func (s *scope) name() string {
	_, text, _ := strings.Cut(s.section.name, ":")
	name, err := parseName(text)
	if err != nil {
		s.refuse(Notice{s.section.Position, "the name of this section " + err.Error()})
	}
	return name
}

func (s *scope) members(groupName string) []Process {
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
			processes = append(processes, s.scope(section).program(groupName)...)
		case s.doc.byName["fcgi-program:"+trim(name)] == nil:
			s.fail("programs", errors.New("has no [program:x] section for its name number "+strconv.Itoa(i+1)+"; add one or remove the name"))
		}
	}
	return processes
}

func (s *scope) program(groupName string) []Process {
	p := Process{Program: s.name(), Group: groupName, Position: s.section.Position}
	s.names["program_name"], s.names["group_name"] = binding{text: p.Program}, binding{text: groupName}

	p.Priority = get(s, "priority", defaultPriority, parseInt)
	p.AutoStart = get(s, "autostart", true, parseBool)
	p.AutoRestart = get(s, "autorestart", RestartUnexpected, parseRestart)
	p.StartTime = get(s, "startsecs", time.Second, parseSeconds)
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
		s.fail("killasgroup", errors.New("must be true when stopasgroup is"))
	}

	count, first := get(s, "numprocs", 1, parseCount), get(s, "numprocs_start", 0, parseInt)
	if count > maxProcesses-s.processes {
		s.fail("numprocs", errors.New("makes more than 1,000 processes in all; run fewer"))
	}
	if count > 1 && (!s.has("process_name") || !strings.Contains(s.entry("process_name").value(), "%(process_num)")) {
		s.fail("process_name", errors.New("must contain %(process_num)d when numprocs is over 1"))
	}
	s.names["numprocs"] = binding{strconv.Itoa(count), true}
	var processes []Process
	for i := 0; i < count && s.err == nil; i++ {
		s.names["process_num"] = binding{strconv.Itoa(first + i), true}
		processes = append(processes, s.process(p))
		s.processes++
	}
	return processes
}

// process completes p with the keys that can differ between a program's processes.
func (s *scope) process(p Process) Process {
	s.own = nil
	p.Environment = get(s, "environment", nil, s.parseEnvironment)
	s.own = p.Environment
	s.require("command")
	p.Argv = get(s, "command", nil, parseCommand)
	p.Name = get(s, "process_name", p.Program, parseName)
	p.Directory = get(s, "directory", "", parseText)
	p.Stdout = s.log("stdout_logfile", ToStdout, Log{To: ToStdout, Auto: true})
	p.Stdout.EventsEnabled = get(s, "stdout_events_enabled", false, parseBool)
	p.Stderr = p.Stdout
	if !p.RedirectStderr {
		p.Stderr = s.log("stderr_logfile", ToStderr, Log{To: ToStderr, Auto: true})
		p.Stderr.EventsEnabled = get(s, "stderr_events_enabled", false, parseBool)
	}
	s.own = nil
	return p
}
