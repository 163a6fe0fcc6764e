package model

// Verb is what an AdminCommand asks for.
type Verb string

const (
	VerbHold    Verb = "hold"
	VerbResume  Verb = "resume"
	VerbRestart Verb = "restart"
	VerbSignal  Verb = "signal"
)
