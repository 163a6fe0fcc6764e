package termlog

import (
	"github.com/candor-init/candor/internal/human"
	"github.com/candor-init/candor/internal/memwatch"
)

// advanceNote is the text that is written in advance, for a container that is killed with no chance to report.
type advanceNote struct {
	doing    string // as in "running postgres (since 10:02:11Z)"
	stopping bool

	memory memwatch.Sample
	// killedTogether means that an OOM kill would take candor too. Otherwise candor would have reported it.
	killedTogether bool
}

func (n advanceNote) String() string {
	// With the sentence on memory, this stays within the 1024 bytes of a message.
	const longestDoing = 700
	text := human.Line("candor: unreported: killed with no chance to report while "+n.doing, longestDoing) + "."
	// A stop has an explanation of its own, so memory then adds its figures and no second guess.
	if memory := n.memory.Note(n.killedTogether && !n.stopping); memory != "" {
		text += " " + memory
	}
	if !n.stopping {
		text += " Run candor why in the next container."
	}
	return text
}
