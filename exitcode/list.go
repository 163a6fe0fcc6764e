package exitcode

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/candor-init/candor/signals"
)

// List selects endings (the ways in which a program's run can end) by exit code, by signal, or by a Reason such as oom.
// The zero List is empty.
type List struct{ items []selector }

// selector is one item of a List. It selects by reason if that is set, else by signal if that is set, else by the codes low to high.
type selector struct {
	reason    Reason
	signal    syscall.Signal
	low, high int
}

// ParseList reads comma-separated exit codes, ranges (1-5), signal names and
// reasons. A number is always an exit code, and 128+n also matches a death by signal n.
func ParseList(text string) (List, error) {
	var list List
	for item := range strings.SplitSeq(text, ",") {
		s, err := parseSelector(item)
		if err != nil {
			return List{}, err
		}
		list.items = append(list.items, s)
	}
	return list, nil
}

func parseSelector(item string) (selector, error) {
	item = strings.TrimSpace(item)
	if reason := Reason(strings.ToLower(item)); slices.Contains(Reasons(), reason) {
		return selector{reason: reason}, nil
	}
	if item != "" && (item[0] < '0' || item[0] > '9') {
		if sig, err := signals.Parse(item); err == nil {
			return selector{signal: sig}, nil
		}
	}
	first, last, isRange := strings.Cut(item, "-")
	if !isRange {
		last = first
	}
	low, lowErr := strconv.ParseUint(first, 10, 8)
	high, highErr := strconv.ParseUint(last, 10, 8)
	if lowErr != nil || highErr != nil || low > high {
		return selector{}, fmt.Errorf("%q is not an exit code (0 to 255), a range (1-5), a signal name (TERM) or a reason %v", item, Reasons())
	}
	return selector{low: int(low), high: int(high)}, nil
}

func (s selector) matches(reason Reason, status Status) bool {
	switch {
	case s.reason != "":
		return s.reason == reason
	case s.signal != 0:
		return s.signal == status.Signal
	}
	return !status.Unknown && s.low <= status.shellCode() && status.shellCode() <= s.high
}

// matchesEnding reports whether s names the ending's reason, the container's exit code before a [Map] replaced it, or the fatal signal.
func (s selector) matchesEnding(e Ending) bool {
	return s.matches(e.Reason, Status{Code: e.Unmapped()}) || s.signal != 0 && s.signal == e.Signal
}

// has reports whether the list names a process's exit status. The item "failed" matches any exit code, and "signaled" any signal.
func (l List) has(status Status) bool {
	return slices.ContainsFunc(l.items, func(s selector) bool { return s.matches(failedOrSignaled(status), status) })
}

// Matches reports whether the list names the ending's reason, or the container's exit code before a [Map] replaced it, or the signal
// that killed the program. If nothing asked the program to end, the program's own exit status matches too.
func (l List) Matches(e Ending) bool {
	return slices.ContainsFunc(l.items, func(s selector) bool {
		return s.matchesEnding(e) || e.ByItself && s.matches(e.Reason, e.Status)
	})
}

// Map replaces the exit codes of some endings. The zero Map changes nothing.
type Map struct{ rules []rule }

type rule struct {
	from selector
	to   int
}

// ParseMap reads comma-separated FROM=TO rules, where FROM is an item of a
// [List] and TO an exit code. The first rule that matches applies.
func ParseMap(text string) (Map, error) {
	var m Map
	for item := range strings.SplitSeq(text, ",") {
		from, to, _ := strings.Cut(item, "=")
		code, err := strconv.ParseUint(strings.TrimSpace(to), 10, 8)
		if err != nil {
			return Map{}, fmt.Errorf("%q is not FROM=TO with an exit code (0 to 255) as TO, like oom=42", item)
		}
		s, err := parseSelector(from)
		if err != nil {
			return Map{}, err
		}
		m.rules = append(m.rules, rule{s, int(code)})
	}
	return m, nil
}

// Apply returns the ending with the code of the first rule that matches, and a message that says so.
func (m Map) Apply(e Ending) Ending {
	e.mapped, e.unmapped = false, 0
	if i := slices.IndexFunc(m.rules, func(r rule) bool { return r.from.matchesEnding(e) }); i >= 0 {
		e.mapped, e.unmapped, e.Code = true, e.Code, m.rules[i].to
		if e.Story != (Story{}) {
			e = e.WithStory(e.Story)
		}
	}
	return e
}
