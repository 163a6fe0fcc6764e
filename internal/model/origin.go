package model

// EffectiveSetting is one effective setting, safe to print.
type EffectiveSetting struct {
	Name, Value string
	Origin      Origin
}

// Origin is where a setting's value came from.
type Origin struct {
	Kind Source
	// Where is for people alone: "flag --listen", "candor.yaml:3". Decisions look at Kind.
	Where string
}

// Source is a source of settings. A later one beats an earlier one.
type Source uint8

const (
	FromDefault Source = iota
	FromPreset         // or the preset itself, where it was inferred
	FromFile           // a config file, or what a drop-in mode makes of its tool's options
	FromVariable
	FromFlag
)

// EffectiveSettings is the effective settings of the container or of a program, in the order of the help.
type EffectiveSettings []EffectiveSetting

// From returns the source of the setting with that name.
func (values EffectiveSettings) From(name string) Source {
	for _, v := range values {
		if v.Name == name {
			return v.Origin.Kind
		}
	}
	return FromDefault
}
