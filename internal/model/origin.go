package model

// Value is one effective setting, safe to print.
type Value struct {
	Name, Value string
	Origin      Origin
}

// Origin is where a setting's value came from.
type Origin struct {
	Kind OriginKind
	// Where is for people alone: "flag --listen", "candor.yaml:3". Decisions look at Kind.
	Where string
}

// OriginKind is a source of settings. A later one beats an earlier one.
type OriginKind uint8

const (
	FromDefault OriginKind = iota
	FromPreset             // or the preset itself, where it was inferred
	FromFile               // a config file, or what a drop-in mode makes of its tool's options
	FromVariable
	FromFlag
)

// Values is the effective settings of the container or of a program, in the order of the help.
type Values []Value

// From returns the source of the setting with that name.
func (values Values) From(name string) OriginKind {
	for _, v := range values {
		if v.Name == name {
			return v.Origin.Kind
		}
	}
	return FromDefault
}
