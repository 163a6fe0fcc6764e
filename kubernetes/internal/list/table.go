package list

import (
	"cmp"
	"fmt"
	"strings"
	"text/tabwriter"

	"github.com/candor-init/candor/kubernetes/internal/text"
)

const none = "none"

// Listing is the answer for a namespace or a cluster.
type Listing struct {
	Namespace      string // empty for all
	Rows           []Row
	OtherPods      int      // those with nothing like a database
	OtherWorkloads []string // theirs
	Unread         []string // images whose registry gave no answer
}

// Row is one container.
type Row struct {
	Namespace, Pod, Container string
	Candor                    string // the image that it comes from, "its own", or none
	Why                       string // why there is none
}

// Table has a line for each row.
func (l Listing) Table() string {
	if len(l.Rows) == 0 {
		return ""
	}
	var out strings.Builder
	columns := tabwriter.NewWriter(&out, 0, 0, 3, ' ', 0)
	for _, r := range append([]Row{{"NAMESPACE", "POD", "CONTAINER", "CANDOR", "WHY"}}, l.Rows...) {
		if l.Namespace == "" {
			fmt.Fprint(columns, r.Namespace, "\t")
		}
		fmt.Fprintf(columns, "%s\t%s\t%s\t%s\n", r.Pod, r.Container, r.Candor, cmp.Or(r.Why, "-"))
	}
	columns.Flush()
	return out.String()
}

// Footnote accounts for the pods that the table leaves out, and for what it may have wrong.
func (l Listing) Footnote() (note string) {
	if len(l.Rows)+l.OtherPods == 0 && l.Namespace != "" {
		return fmt.Sprintf("There is no pod in the namespace %q; name another with -n, or use -A.\n", l.Namespace)
	}
	if l.OtherPods > 0 {
		note += fmt.Sprintf("No database was recognised in %d other pod(s), of %s. If one has a database, name its container in the annotation "+
			"candor/containers.\n", l.OtherPods, some(l.OtherWorkloads))
	}
	if len(l.Unread) > 0 {
		note += fmt.Sprintf("These images could not be read from here, so a candor in their ENTRYPOINT would not show: %s. "+
			"Use docker login or --registry.\n", some(l.Unread))
	}
	return note
}

func some(names []string) string {
	const most = 10
	if len(names) > most {
		return fmt.Sprintf("%s and %d more", some(names[:most]), len(names)-most)
	}
	return text.Line(strings.Join(names, ", "))
}
