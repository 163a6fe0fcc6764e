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
	row("NAMESPACE", "POD", "CONTAINER", "NOW", "REASON", "CAUSE", "RESTARTS", "FAILED")
	for _, p := range s.Pods {
		if p.Blocked != nil {
			row(p.Namespace, p.Name, "-", "Blocked", p.Blocked.Reason, "-", "-", "-")
			obstacles = append(obstacles, fmt.Sprintf("  %s/%s: %s\n", p.Namespace, p.Name, p.Blocked.Message))
			advise(p.Blocked.Reason, p.Blocked.Next)
		}
		for _, c := range p.Containers {
			last := c.Failures[0]
			row(p.Namespace, p.Name, c.Name, string(c.State), string(last.Reason), cmp.Or(string(last.Cause), "-"),
				fmt.Sprint(c.Restarts), ago(last.EndedAt, now))
			advise(cmp.Or(string(last.Cause), string(last.Reason)), c.Next)
		}
	}
	columns.Flush()
	if len(obstacles) > 0 {
		out.WriteString("\nBlocked:\n" + strings.Join(obstacles, ""))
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

// Footnote names the first few pods that failed with no sign of candor. It is empty if there are none.
func (s Survey) Footnote() string {
	const maxNames = 5
	if len(s.Unexplained) == 0 {
		return ""
	}
	names := strings.Join(s.Unexplained[:min(len(s.Unexplained), maxNames)], ", ")
	if more := len(s.Unexplained) - maxNames; more > 0 {
		names += fmt.Sprintf(" and %d more", more)
	}
	return "Left out, as they show no sign of candor, though they keep data and have failed: " + names +
		". Name one to see what Kubernetes knows of it.\n"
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
