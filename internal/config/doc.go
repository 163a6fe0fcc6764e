// Package config turns flags, variables and YAML into a [model.Config].
//
// Start reading at [Groups] in table.go. Each row there is one setting, and its flag, its variable, its YAML key, its help and
// its line in docs/reference/settings.md all follow from that row. To add a setting, add a row and run `make docs`.
//
// A value takes these steps:
//
//  1. flags.go, environment.go and yaml.go each read one source into a [Layer] of strings. clean.go normalises each
//     value, and warnings.go notes a value that looks like a mistake. presets.go makes a layer of a preset,
//     which is one database's default settings.
//  2. [Resolve] takes each setting from the strongest layer that has it: flags, then variables, the file, the preset and
//     the defaults. The setting's row parses the value into the model.Config (parse*.go).
//  3. presets.go adds the database's behaviour that no setting can express, and validate.go checks the settings against each other.
package config
