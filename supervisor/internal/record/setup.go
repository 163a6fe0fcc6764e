package record

import (
	"slices"

	"github.com/candor-init/candor/internal/model"
)

// CreatedDirs returns the directories in which a database is known to have been created.
func (r *Recorder) CreatedDirs() (dirs []string) {
	for dir, setup := range r.state.Setups {
		if setup == model.SetupCreated {
			dirs = append(dirs, dir)
		}
	}
	slices.Sort(dirs)
	return dirs
}

// SetSetup remembers how far the set-up of a directory came.
func (r *Recorder) SetSetup(dir string, setup model.SetupState) {
	if r.state.Setups[dir] != setup {
		r.change().SetSetup(dir, setup)
	}
}

// SettingUp records whether a program's set-up is under way, which would be the cause of a silent death.
func (r *Recorder) SettingUp(program string, underWay bool) {
	i := slices.IndexFunc(r.state.Container.Programs, func(open model.OpenRun) bool { return open.Name == program && open.SettingUp != underWay })
	if i >= 0 {
		r.changeContainer().Programs[i].SettingUp = underWay
	}
}
