package model

import "runtime/debug"

// stampedVersion is set by the linker in `make build` and `make dist`.
var stampedVersion string

// Version returns the stamped version, else the one that `go install` recorded, else "devel".
func Version() string {
	if stampedVersion != "" {
		return stampedVersion
	}
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" && info.Main.Version != "(devel)" {
		return info.Main.Version
	}
	return "devel"
}
