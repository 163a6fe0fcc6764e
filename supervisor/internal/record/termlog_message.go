package record

import (
	"slices"
	"strings"

	"github.com/candor-init/candor/internal/model"
	"github.com/candor-init/candor/internal/text"
)

// tailPrefix marks the server's last lines below candor's own, so that none of them can pass for that.
const tailPrefix = "| "

// message is the final text. Anyone who may list pods can read it, so only withTail gives it words that candor does not know.
func message(r model.EndingRecord, withTail bool) string {
	quote, tail, end := r.KnownQuote, "", labels(r.Program, r.Cause)
	if withTail {
		quote, tail = r.Quote, lastLines(r.LastLines)
	}
	return r.Render(quote, model.MaxMessage-len(end)) + end + tail
}

// labels ends candor's line, for programs to read. Whatever in a name could end a label is written as in a URL.
func labels(program string, cause model.Cause) string {
	escape := strings.NewReplacer("%", "%25", " ", "%20", "=", "%3D", "[", "%5B", "]", "%5D")
	text := " [program=" + escape.Replace(text.Line(program, 100))
	if cause != "" {
		text += " cause=" + string(cause)
	}
	return text + "]"
}

// lastLines takes as many as the kubelet would keep along with the longest line of candor's.
func lastLines(lines []string) (s string) {
	for _, line := range slices.Backward(lines) {
		room := kubeletKeeps - model.MaxMessage - len("\n"+tailPrefix+s+"\n")
		if room < 80 {
			break
		}
		s = "\n" + tailPrefix + text.Line(line, room) + s
	}
	return s
}
