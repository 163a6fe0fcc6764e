package rpc

import (
	"maps"
	"slices"
)

// fetchChanges makes supervisord read its configuration file again, and returns the process groups added, changed or removed there.
func (s *session) fetchChanges() (Changes, error) {
	result, err := s.call("reloadConfig")
	var lists [3][]string
	for _, row := range result.items { // The reply is [[added, changed, removed]].
		for i, list := range row.items[:min(len(row.items), len(lists))] {
			for _, name := range list.items {
				lists[i] = append(lists[i], name.text)
			}
		}
	}
	return Changes{Added: lists[0], Changed: lists[1], Removed: lists[2]}, err
}

func (s *session) reread() error {
	changes, err := s.fetchChanges()
	switch codeOf(err) {
	case Success:
	case ShutdownState:
		return exitError{exitFailure, "ERROR: supervisor shutting down"}
	case CantReread:
		return exitError{exitFailure, "ERROR: " + err.Error()}
	default:
		return err
	}
	labels := map[string]string{}
	for label, groups := range map[string][]string{"available": changes.Added, "changed": changes.Changed, "disappeared": changes.Removed} {
		for _, group := range groups {
			labels[group] = label
		}
	}
	if len(labels) == 0 {
		s.print("No config updates to processes")
	}
	for _, group := range slices.Sorted(maps.Keys(labels)) {
		s.print(group + ": " + labels[group])
	}
	return nil
}

// update brings the named groups of processes, or all if none is named, in line with the configuration file.
// The server has no method for that, so the client stops, removes and adds each group.
func (s *session) update(only []string) error {
	changes, err := s.fetchChanges()
	if codeOf(err) == ShutdownState {
		return exitError{exitFailure, "ERROR: already shutting down"}
	}
	if err == nil && len(only) > 0 && !slices.Contains(only, "all") {
		err = s.restrictToGroups(&changes, only)
	}
	// callAndPrint does nothing once a call has failed.
	callAndPrint := func(method, group, message string) {
		if err == nil {
			_, err = s.call(method, stringValue(group))
		}
		if err == nil && message != "" {
			s.print(group + ": " + message)
		}
	}
	for _, group := range changes.Removed {
		callAndPrint("stopProcessGroup", group, "stopped")
		callAndPrint("removeProcessGroup", group, "removed process group")
	}
	for _, group := range changes.Changed {
		callAndPrint("stopProcessGroup", group, "stopped")
		callAndPrint("removeProcessGroup", group, "")
		callAndPrint("addProcessGroup", group, "updated process group")
	}
	for _, group := range changes.Added {
		callAndPrint("addProcessGroup", group, "added process group")
	}
	return err
}

// restrictToGroups drops the changes to groups that are not named, and reports each name that is no group.
func (s *session) restrictToGroups(changes *Changes, only []string) error {
	all, err := s.call("getAllProcessInfo")
	if err != nil {
		return err
	}
	for _, name := range only {
		active := slices.ContainsFunc(all.items, func(info value) bool { return idOf(info).Group == name })
		if !active && !slices.Contains(changes.Added, name) {
			s.printFailure(exitFailure, "ERROR: no such group: "+name)
		}
	}
	for _, groups := range []*[]string{&changes.Added, &changes.Changed, &changes.Removed} {
		*groups = slices.DeleteFunc(*groups, func(group string) bool { return !slices.Contains(only, group) })
	}
	return nil
}

func (s *session) add(groups []string) error {
	for _, group := range groups {
		switch _, err := s.call("addProcessGroup", stringValue(group)); codeOf(err) {
		case Success:
			s.print(group + ": added process group")
		case AlreadyAdded:
			s.print("ERROR: process group already active")
		case ShutdownState:
			s.printFailure(exitFailure, "ERROR: shutting down")
		case BadName:
			s.printFailure(exitFailure, "ERROR: no such process/group: "+group)
		default:
			return err
		}
	}
	return nil
}

func (s *session) remove(groups []string) error {
	for _, group := range groups {
		switch _, err := s.call("removeProcessGroup", stringValue(group)); codeOf(err) {
		case Success:
			s.print(group + ": removed process group")
		case StillRunning:
			s.printFailure(exitFailure, "ERROR: process/group still running: "+group)
		case BadName:
			s.printFailure(exitFailure, "ERROR: no such process/group: "+group)
		default:
			return err
		}
	}
	return nil
}

func (s *session) reload() error {
	switch _, err := s.call("restart"); codeOf(err) {
	case Success:
		s.print("Restarted supervisord")
	case ShutdownState:
		s.printFailure(exitFailure, "ERROR: already shutting down")
	default:
		return err
	}
	return nil
}
