package config

import "github.com/candor-init/candor/internal/model"

// Sealed carries a Config through public packages without making it part of their API.
type Sealed struct{ config *model.Config }

// Seal wraps a config.
func Seal(c *model.Config) Sealed { return Sealed{c} }

// Unseal unwraps a config.
func Unseal(s Sealed) *model.Config { return s.config }
