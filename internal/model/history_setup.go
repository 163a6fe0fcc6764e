package model

// SetupState is what is remembered about the first-time set-up of a preset's data directory.
type SetupState string

// Any other value that is stored says nothing of who filled the directory, and so counts as NoSetup.
const (
	NoSetup SetupState = ""
	// SetupCreated means that an entry point has created a new database there, which is no copy of another.
	SetupCreated SetupState = "created"
)

// SetSetup remembers how far the set-up of a directory came.
func (s *History) SetSetup(dir string, setup SetupState) {
	s.Setups = with(s.Setups, dir, setup)
	if setup == NoSetup {
		delete(s.Setups, dir)
	}
}

// explainWithSetup adds to the explanation of a silent death that it came during a set-up.
// That is then the cause, unless more is known of what did the killing.
func (o OpenRun) explainWithSetup(inferred Cause, evidence string) (Cause, string) {
	if !o.SettingUp {
		return inferred, evidence
	}
	if inferred == UnknownCause || inferred == KilledWhileStopping {
		inferred = SetupInterrupted
	}
	return inferred, "Its first-time set-up was under way, and did not finish. " + evidence
}
