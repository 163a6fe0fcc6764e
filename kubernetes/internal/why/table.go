package why

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"k8s.io/apimachinery/pkg/util/duration"
)

// Table has a row for each failed container and each blocked pod, and below them what to do about each kind of trouble.
func (s Survey) Table(now time.Time) string {
	if len(s.Pods) == 0 {
		return s.nothingFound()
	}
	var out strings.Builder
	var obstacles, advice []string
	columns := tabwriter.NewWriter(&out, 0, 0, 3, ' ', 0)
	row := func(namespace string, cells ...string) {
		if s.Namespace == "" {
			cells = slices.Insert(cells, 0, namespace)
		}
		fmt.Fprintln(columns, strings.Join(cells, "\t"))
	}
	advise := func(trouble, next string) {
		if line := "  " + trouble + ": " + next + "\n"; !slices.Contains(advice, line) {
			advice = append(advice, line)
		}
	}
	row("NAMESPACE", "POD", "CONTAINER", "NOW", "REASON", "CAUSE", "FAILURES", "RESTARTS", "LAST")
	for _, p := range s.Pods {
		if p.Blocked != nil {
			state := State("Blocked")
			if p.finished {
				state = ended
			}
			row(p.Namespace, p.Name, "-", string(state), p.Blocked.Reason, "-", "-", "-", "-")
			obstacles = append(obstacles, fmt.Sprintf("  %s/%s: %s\n", p.Namespace, p.Name, p.Blocked.Message))
			advise(p.Blocked.Reason, p.Blocked.Next)
		}
		for _, c := range p.Containers {
			last := c.trouble()
			row(p.Namespace, p.Name, c.Name, string(c.State), string(last.Reason), cmp.Or(string(last.Cause), "-"),
				c.failureCount(), c.restartCount(), ago(last.EndedAt, now))
			advise(cmp.Or(string(last.Cause), string(last.Reason)), c.Next)
		}
	}
	columns.Flush()
	if len(obstacles) > 0 {
		out.WriteString("\nKubernetes says:\n" + strings.Join(obstacles, ""))
	}
	out.WriteString("\nWhat to do:\n" + strings.Join(advice, ""))
	fmt.Fprintf(&out, "\nFor a pod's whole story: kubectl candor why -n %s POD\n", cmp.Or(s.Namespace, "NAMESPACE"))
	return out.String()
}

func (s Survey) nothingFound() string {
	switch {
	case s.Namespace == "":
		return fmt.Sprintf("No database under candor shows a failure, among the cluster's %s.\n", plural(s.Looked, "pod"))
	case s.Looked == 0:
		return fmt.Sprintf("There are no pods in the namespace %q. Name another with -n, or all with -A.\n", s.Namespace)
	}
	return fmt.Sprintf("No database under candor shows a failure, among %s in the namespace %q. -A looks at all namespaces.\n",
		plural(s.Looked, "pod"), s.Namespace)
}

// failureCount ends in a plus if the container has ended more often than it has failures on record.
func (c Container) failureCount() string {
	endings := int(c.Restarts)
	if c.State == crashLoop || c.State == exited {
		endings++ // its last ending has not led to a restart yet
	}
	if len(c.Failures) > 0 && endings > len(c.Failures) {
		return fmt.Sprint(len(c.Failures), "+")
	}
	return fmt.Sprint(len(c.Failures))
}

func (c Container) restartCount() string {
	if c.State == deleted {
		return "-"
	}
	return fmt.Sprint(c.Restarts)
}

// Footnote tells of the pods that are not ready and have no row. It is empty if there are none.
func (s Survey) Footnote() string {
	named := s.UnreadyDatabases[:min(len(s.UnreadyDatabases), maxListed)]
	all := len(s.UnreadyDatabases) + s.UnreadyOthers
	if all == 0 {
		return ""
	}
	note := "Not ready, with no failure from candor: " + plural(all, "pod")
	if len(named) > 0 {
		note += ", including " + strings.Join(named, ", ")
	}
	return note + ". kubectl candor why POD tells what Kubernetes knows of any pod.\n"
}

func ago(then, now time.Time) string {
	if then.IsZero() {
		return "at an unknown time"
	}
	return duration.HumanDuration(max(0, now.Sub(then))) + " ago" // a node's clock may be ahead of this one
}

func plural(count int, noun string) string {
	if count == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", count, noun)
}
