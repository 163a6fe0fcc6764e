package recorder

import (
	"slices"

	"github.com/candor-init/candor/internal/history"
)

// Setup returns what is remembered about the first-time set-up of a directory.
func (r *Recorder) Setup(dir string) history.Setup { return r.state.Setups[dir] }

// SetSetup remembers how far the set-up of a directory came.
func (r *Recorder) SetSetup(dir string, setup history.Setup) {
	if r.Setup(dir) != setup {
		r.change().SetSetup(dir, setup)
	}
}

// SettingUp records whether a program's set-up is under way, which would be the cause of a silent death.
func (r *Recorder) SettingUp(program string, underWay bool) {
	i := slices.IndexFunc(r.state.Container.Programs, func(open history.Open) bool { return open.Name == program && open.SettingUp != underWay })
	if i >= 0 {
		r.changeContainer().Programs[i].SettingUp = underWay
	}
}
