package simulation

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/candor-init/candor/internal/config"
	"github.com/candor-init/candor/internal/model"
)

// settings is what is fixed about a container before it starts.
type settings struct {
	cfg    *model.Config
	source config.Source
	images []image // by program

	calm       bool // nothing goes wrong, so a stop has to be clean
	blind      bool // there is no /proc
	kubernetes bool
	oldKernel  bool // the status of another's child cannot be had
}

// choice is a setting and some of its values, with the extremes among them.
type choice struct {
	name   string
	oneIn  int
	values []string
}

var (
	harmlessChoices = []choice{
		{"restart", 3, []string{"on-failure", "always"}},
		{"max-restarts", 2, []string{"0", "1", "unlimited"}},
		{"backoff", 2, []string{"0", "1ms", "20s"}},
		{"restart-window", 6, []string{"1s", "87600h"}},
		{"stop-signal", 4, []string{"INT", "TERM", "TERM,3s,INT", "TERM,1ns,INT"}},
		{"pre-stop", 6, []string{"drain"}},
		{"pre-stop-timeout", 4, []string{"1ns", "2s"}},
		{"signal-group", 6, []string{"true"}},
		{"server", 2, []string{"db"}},
		{"preset", 6, []string{"postgres"}},
		{"on-crash", 2, []string{"exit", "report"}},
		{"pid-file", 5, []string{"/pid"}},
		{"ready", 2, []string{"tcp://db:1"}},
		{"live", 3, []string{"tcp://db:1"}},
		{"check-failures", 2, []string{"1"}},
	}
	// Only together do these leave nothing to pace a program's restarts.
	tirelessChoices = []choice{
		{"restart", 1, []string{"always"}},
		{"max-restarts", 1, []string{"unlimited"}},
		{"backoff", 1, []string{"0"}},
	}
	deadlineChoices = []choice{
		{"stop-timeout", 3, []string{"1ns", "40ms", "3s", "20s", "87600h"}},
		{"leftover-timeout", 3, []string{"0", "300ms", "15s"}},
		{"start-timeout", 8, []string{"1ns", "3s"}},
		{"stall-timeout", 12, []string{"1ns", "3s"}},
		{"on-unhealthy", 4, []string{"exit"}},
		{"stop-signal", 20, []string{"TERM,2s,KILL"}},
	}
)

// chooseSettings goes through the real settings table, so that every config is one that a user could have.
func (s *sim) chooseSettings() {
	s.calm, s.blind, s.oldKernel = s.oneIn(3), s.oneIn(15), s.oneIn(2)
	s.kubernetes = s.oneIn(3)
	s.source.Flags = config.Layer{}
	choose := func(layer config.Layer, choices ...choice) {
		for _, c := range choices {
			if s.oneIn(c.oneIn) {
				layer.Set(c.name, pick(s, c.values...), "simulation")
			}
		}
	}
	count := pick(s, 1, 1, 1, 1, 2, 3, 4)
	main := s.IntN(count)
	for i := range count {
		p := config.ProgramSource{Name: string(rune('a' + i)), Command: []string{"db"}, Main: i == main || s.oneIn(5), Settings: config.Layer{}}
		if i > 0 && s.oneIn(3) {
			p.After = []string{s.source.Programs[s.IntN(i)].Name}
		}
		choose(p.Settings, harmlessChoices...)
		if p.After != nil && s.oneIn(4) {
			choose(p.Settings, tirelessChoices...)
		}
		if !s.calm {
			choose(p.Settings, deadlineChoices...)
		}
		s.source.Programs = append(s.source.Programs, p)
	}
	if !s.calm {
		choose(s.source.Flags, choice{"stop-timeout", 8, []string{"1ns", "4s", "30s"}}, choice{"on-oom", 2, []string{"report", "exit"}})
	}
	var err error
	s.cfg, err = config.Resolve(s.source)
	s.require(err == nil, "the settings are valid")
	for _, p := range s.cfg.Programs {
		s.images = append(s.images, s.chooseImage(p))
	}
}

func (s *sim) description() string {
	words := func(layer config.Layer) (text string) {
		for _, name := range slices.Sorted(maps.Keys(layer)) {
			text += " --" + name + " " + layer[name].Values[0]
		}
		return text
	}
	lines := []string{fmt.Sprintf("candor%s (calm %t, blind %t, old kernel %t)", words(s.source.Flags), s.calm, s.blind, s.oldKernel)}
	for i, p := range s.source.Programs {
		lines = append(lines, fmt.Sprintf("  %s: main %t, after %v,%s\n     %+v", p.Name, p.Main, p.After, words(p.Settings), s.images[i]))
	}
	return strings.Join(lines, "\n")
}
