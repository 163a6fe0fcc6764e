package ending

import (
	"regexp"
	"strings"

	"github.com/candor-init/candor/kubernetes/internal/text"
)

// candor's part of a termination message is one line, which under `--quote tail` is followed by the server's last lines:
//
//	candor: REASON: SENTENCES [program=NAME cause=CAUSE]
//	| A LINE OF THE SERVER'S
//
// The database may have written lines of its own before or after these. The kubelet may have cut off the end.
var (
	ownLine = regexp.MustCompile(`(?m)^candor: ([a-z-]+): (.*)((?:\n\| .*)*)`)
	labels  = regexp.MustCompile(` \[program=[^\s\[\]]*((?: [^\s\[\]]+)*)\]\s*$`)
)

// report is what candor wrote in a termination message.
type report struct {
	reason    Reason // may be a word that this release does not know
	cause     Cause
	sentences string
	lastLines []string
}

// parseMessage returns false if a termination message has no line of candor's.
func parseMessage(message string) (report, bool) {
	line := ownLine.FindStringSubmatch(message)
	if line == nil {
		return report{}, false
	}
	// The reason and the cause are cloned, or the watcher would keep the whole message in memory with them.
	r := report{reason: Reason(strings.Clone(line[1])), lastLines: text.Lines(strings.ReplaceAll(line[3], "\n| ", "\n"))}
	sentences := line[2]
	if end := labels.FindStringSubmatch(sentences); end != nil {
		sentences = strings.TrimSuffix(sentences, end[0])
		for label := range strings.FieldsSeq(end[1]) {
			if cause, found := strings.CutPrefix(label, "cause="); found {
				r.cause = Cause(strings.Clone(cause)).orNone()
			}
		}
	}
	r.sentences = text.Line(sentences)
	return r, true
}
