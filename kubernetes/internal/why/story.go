package why

import (
	"fmt"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/candor-init/candor/kubernetes/internal/ending"
)

// maxListed bounds each list in the text for people.
const maxListed = 5

// story is text in two columns, as `kubectl describe` prints it.
type story struct {
	strings.Builder
	now time.Time
}

// add writes a heading with its lines, or nothing if it has none.
func (s *story) add(heading string, lines ...string) {
	heading += ":"
	for _, line := range lines {
		if line != "" {
			fmt.Fprintf(s, "%-12s%s\n", heading, line)
			heading = ""
		}
	}
}

// Story tells all that is known of the pod.
func (p Pod) Story(now time.Time) string {
	s := &story{now: now}
	s.add("Pod", p.Namespace+"/"+p.Name)
	s.add("Workload", p.Workload)
	s.add("Node", p.Node)
	if p.Blocked != nil {
		s.add("Blocked", p.Blocked.Reason+": "+p.Blocked.Message)
		s.add("Next", p.Blocked.Next)
	}
	s.add("Warnings", firstFew(p.Warnings, func(w Warning) string { return ago(w.At, now) + ", " + w.Reason + ": " + w.Message })...)
	for _, c := range p.Containers {
		s.WriteString("\n")
		s.add("Container", c.Name)
		state := string(c.State)
		if c.Restarts > 0 {
			state += ", after " + plural(int(c.Restarts), "restart")
		}
		s.add("Now", state)
		if c.trouble() != nil {
			s.addTrouble(c)
			continue
		}
		s.add("Failed", "no failure is on record")
		if c.State == notReady && c.UnderCandor {
			s.add("Next", fmt.Sprintf("See what its checks find: kubectl exec -n %s %s -c %s -- candor status", p.Namespace, p.Name, c.Name))
		}
	}
	return s.String()
}

func (s *story) addTrouble(c Container) {
	last, heading, earlier := c.trouble(), "Ended", c.Failures
	if c.CleanLoop == nil {
		heading, earlier = "Failed", earlier[1:]
	}
	when := ago(last.EndedAt, s.now)
	if !last.EndedAt.IsZero() && !last.StartedAt.IsZero() {
		when += fmt.Sprintf(" (%s), after a run of %s", last.EndedAt.Format(time.RFC3339), duration.HumanDuration(last.EndedAt.Sub(last.StartedAt)))
	}
	s.add(heading, fmt.Sprintf("%s, with exit code %d", when, last.ExitCode))
	s.add("Reason", string(last.Reason))
	s.add("Cause", string(last.Cause))
	s.add("Message", last.Message)
	s.add("Earlier", firstFew(earlier, s.earlier)...)
	var quoted []string
	for _, line := range c.LastLines {
		quoted = append(quoted, "| "+line) // so that no line of the server's can pass for one of ours
	}
	s.add("Last lines", quoted...)
	s.add("No log", c.NoLog)
	s.add("Next", c.Next)
	s.add("Runbook", c.Runbook)
}

func (s *story) earlier(e ending.Ending) string { return ago(e.EndedAt, s.now) + ", " + e.Summary() }

func firstFew[Item any](items []Item, line func(Item) string) (lines []string) {
	for _, item := range items[:min(len(items), maxListed)] {
		lines = append(lines, line(item))
	}
	if more := len(items) - maxListed; more > 0 {
		lines = append(lines, fmt.Sprintf("and %d more", more))
	}
	return lines
}
