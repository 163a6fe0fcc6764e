package config

import (
	"errors"
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/candor-init/candor/internal/model"
)

func parseDuration(value string) (time.Duration, error) {
	const longest = 10 * 365 * 24 * time.Hour // so that sums of durations cannot overflow
	d, err := time.ParseDuration(value)
	if err != nil {
		d, err = parseSpelledDuration(value)
	}
	if err != nil || d < 0 || d > longest {
		return 0, fmt.Errorf("%q is not a duration; write it like 500ms, 30s, 1h30m, or 30 for seconds", value)
	}
	return d, nil
}

// parseSpelledDuration reads one number and a unit as Postgres, systemd or a person writes it: 5min, 1d, 30 seconds, or 30.
func parseSpelledDuration(value string) (time.Duration, error) {
	unit := strings.TrimLeft(value, "0123456789.")
	number := strings.TrimSuffix(value, unit)
	unit = strings.TrimSpace(unit)
	switch {
	case isOneOf(unit, "", "sec", "secs", "second", "seconds"):
		unit = "s"
	case isOneOf(unit, "min", "mins", "minute", "minutes"):
		unit = "m"
	case isOneOf(unit, "hr", "hour", "hours"):
		unit = "h"
	case isOneOf(unit, "d", "day", "days"):
		hours, err := time.ParseDuration(number + "h")
		return 24 * min(hours, math.MaxInt64/24), err
	case strings.ContainsAny(unit[:1], "0123456789."):
		return 0, errors.New("two numbers with no unit between them")
	}
	return time.ParseDuration(number + strings.ToLower(unit))
}

func parsePositiveDuration(value string) (time.Duration, error) {
	d, err := parseDuration(value)
	if err == nil && d == 0 {
		err = errors.New("use a duration above 0, like 5s")
	}
	return d, err
}

// parseTimeout returns 0, meaning no timeout, for a word such as "none". It refuses "0", which could mean either "at once" or "never".
func parseTimeout(value string) (time.Duration, error) {
	if isOneOf(value, "none", "off", "never", "unlimited", "infinity") {
		return 0, nil
	}
	d, err := parsePositiveDuration(value)
	if err != nil {
		err = fmt.Errorf("%w, or none", err)
	}
	return d, err
}

// parseLinger reads --linger: how long candor keeps serving its metrics after a failure.
func parseLinger(value string) (time.Duration, error) {
	switch {
	case isOneOf(value, "auto"):
		return model.LingerAuto, nil
	case IsOff(value):
		return 0, nil
	}
	d, err := parseDuration(value)
	if err != nil {
		err = fmt.Errorf("%w, or auto", err)
	}
	return d, err
}
