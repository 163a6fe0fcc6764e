package rpc

import (
	"maps"
	"slices"
)

// changes has the server read its configuration again.
func (s *session) changes() (Changes, error) {
	result, err := s.call("reloadConfig")
	var lists [3][]string
	for _, row := range result.Items { // there is one
		for i, list := range row.Items[:min(len(row.Items), len(lists))] {
			for _, name := range list.Items {
				lists[i] = append(lists[i], name.Text)
			}
		}
	}
	return Changes{Added: lists[0], Changed: lists[1], Removed: lists[2]}, err
}

func (s *session) reread() error {
	changes, err := s.changes()
	switch codeOf(err) {
	case Success:
	case ShutdownState:
		s.fail(exitFailure, "ERROR: supervisor shutting down")
		return nil
	case CantReread:
		s.fail(exitFailure, "ERROR: "+err.Error())
		return nil
	default:
		return err
	}
	words := map[string]string{}
	for word, groups := range map[string][]string{"available": changes.Added, "changed": changes.Changed, "disappeared": changes.Removed} {
		for _, group := range groups {
			words[group] = word
		}
	}
	if len(words) == 0 {
		s.say("No config updates to processes")
	}
	for _, group := range slices.Sorted(maps.Keys(words)) {
		s.say(group + ": " + words[group])
	}
	return nil
}

// update is done by the client, out of the server's simpler calls.
func (s *session) update(only []string) error {
	changes, err := s.changes()
	if codeOf(err) == ShutdownState {
		s.fail(exitFailure, "ERROR: already shutting down")
		return nil
	}
	if err == nil && len(only) > 0 && !slices.Contains(only, "all") {
		err = s.narrow(&changes, only)
	}
	// step does nothing once one has failed.
	step := func(method, group, done string) {
		if err == nil {
			_, err = s.call(method, group)
		}
		if err == nil && done != "" {
			s.say(group + ": " + done)
		}
	}
	for _, group := range changes.Removed {
		step("stopProcessGroup", group, "stopped")
		step("removeProcessGroup", group, "removed process group")
	}
	for _, group := range changes.Changed {
		step("stopProcessGroup", group, "stopped")
		step("removeProcessGroup", group, "")
		step("addProcessGroup", group, "updated process group")
	}
	for _, group := range changes.Added {
		step("addProcessGroup", group, "added process group")
	}
	return err
}

// narrow keeps the changes to the named groups, and reports the names that are no group.
func (s *session) narrow(changes *Changes, only []string) error {
	all, err := s.call("getAllProcessInfo")
	if err != nil {
		return err
	}
	for _, name := range only {
		active := slices.ContainsFunc(all.Items, func(info Value) bool { return idOf(info).Group == name })
		if !active && !slices.Contains(changes.Added, name) {
			s.fail(exitFailure, "ERROR: no such group: "+name)
		}
	}
	for _, groups := range []*[]string{&changes.Added, &changes.Changed, &changes.Removed} {
		*groups = slices.DeleteFunc(*groups, func(group string) bool { return !slices.Contains(only, group) })
	}
	return nil
}

func (s *session) add(groups []string) error {
	for _, group := range groups {
		switch _, err := s.call("addProcessGroup", group); codeOf(err) {
		case Success:
			s.say(group + ": added process group")
		case AlreadyAdded:
			s.say("ERROR: process group already active")
		case ShutdownState:
			s.fail(exitFailure, "ERROR: shutting down")
		case BadName:
			s.fail(exitFailure, "ERROR: no such process/group: "+group)
		default:
			return err
		}
	}
	return nil
}

func (s *session) remove(groups []string) error {
	for _, group := range groups {
		switch _, err := s.call("removeProcessGroup", group); codeOf(err) {
		case Success:
			s.say(group + ": removed process group")
		case StillRunning:
			s.fail(exitFailure, "ERROR: process/group still running: "+group)
		case BadName:
			s.fail(exitFailure, "ERROR: no such process/group: "+group)
		default:
			return err
		}
	}
	return nil
}

func (s *session) reload() error {
	switch _, err := s.call("restart"); codeOf(err) {
	case Success:
		s.say("Restarted supervisord")
	case ShutdownState:
		s.fail(exitFailure, "ERROR: already shutting down")
	default:
		return err
	}
	return nil
}
