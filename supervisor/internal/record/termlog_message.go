package record

import (
	"slices"
	"strings"

	"github.com/candor-init/candor/internal/model"
	"github.com/candor-init/candor/internal/text"
)

const (
	// ownLinePrefix begins candor's own line in the termination log, the file that Kubernetes shows as a container's termination message.
	ownLinePrefix = "candor: "
	// tailPrefix begins each quoted line of the server's output, so that none can be mistaken for candor's own line.
	tailPrefix = "| "
)

// finalMessage is the termination message of a container whose ending is known. Anyone who may list pods can read it,
// so unless quoteTail is set, it quotes from the server's output only phrases that are known to be harmless.
func finalMessage(r model.EndingRecord, quoteTail bool) string {
	quote, tail, end := r.KnownQuote, "", labels(r.Program, r.Cause)
	if quoteTail {
		quote, tail = r.Quote, formatTail(r.LastLines)
	}
	return r.Render(quote, model.MaxMessage-len(end)) + end + tail
}

// provisionalMessage is the termination message that is written in advance, in case the container is killed with no chance to report.
type provisionalMessage struct {
	program  string
	activity string // as in "running postgres (since 10:02:11Z)"
	stopping bool   // candor had begun to stop the container's programs

	memory model.MemorySample
	// oomKillsCandor means that an OOM kill takes the whole container. Otherwise candor would survive the kill and report it.
	oomKillsCandor bool
}

func (m provisionalMessage) String() string {
	const maxFirstSentence = 700 // leaves room for the sentence on memory
	s := text.SafeLine(ownLinePrefix+"unreported: killed with no chance to report while "+m.activity, maxFirstSentence) + "."
	// A kill during a stop is probably the kubelet's, at the end of the pod's grace period, so then the text does not suggest an OOM kill.
	if memory := m.memory.Note(m.oomKillsCandor && !m.stopping); memory != "" {
		s += " " + memory
	}
	end := labels(m.program, model.KilledWhileStopping)
	if !m.stopping {
		end = " Run candor why in the next container." + labels(m.program, "")
	}
	return text.SafeLine(s, model.MaxMessage-len(end)) + end
}

// labels returns the end of candor's line, as in " [program=db cause=disk-full]". It percent-encodes what would break that syntax.
func labels(program string, cause model.Cause) string {
	escape := strings.NewReplacer("%", "%25", " ", "%20", "=", "%3D", "[", "%5B", "]", "%5D")
	s := " [program=" + escape.Replace(text.SafeLine(program, 100))
	if cause != "" {
		s += " cause=" + string(cause)
	}
	return s + "]"
}

// formatTail returns as many of the server's last lines as fit into the bytes that the kubelet keeps, less room for candor's own line.
func formatTail(lines []string) (tail string) {
	for _, line := range slices.Backward(lines) {
		room := kubeletLimit - model.MaxMessage - len("\n"+tailPrefix+tail+"\n")
		if room < 80 {
			break
		}
		tail = "\n" + tailPrefix + text.SafeLine(line, room) + tail
	}
	return tail
}
