package record

import (
	"github.com/candor-init/candor/internal/model"
	"github.com/candor-init/candor/internal/text"
)

// advanceNote is the text that is written in advance, for a container that is killed with no chance to report.
type advanceNote struct {
	doing    string // as in "running postgres (since 10:02:11Z)"
	stopping bool
	program  string // that stands for the container

	memory model.MemorySample
	// killedTogether means that an OOM kill would take candor too. Otherwise candor would have reported it.
	killedTogether bool
}

func (n advanceNote) String() string {
	const longestDoing = 700 // leaves room for the sentence on memory
	s := text.Line("candor: unreported: killed with no chance to report while "+n.doing, longestDoing) + "."
	// A stop has an explanation of its own, so memory then adds its figures and no second guess.
	if memory := n.memory.Note(n.killedTogether && !n.stopping); memory != "" {
		s += " " + memory
	}
	end := labels(n.program, model.KilledWhileStopping)
	if !n.stopping {
		end = " Run candor why in the next container." + labels(n.program, "")
	}
	return text.Line(s, model.MaxMessage-len(end)) + end
}
