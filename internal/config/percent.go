package config

import (
	"errors"
	"strconv"
	"strings"
)

// percentOrOff reads 90 or 90%, and gives 0 for off. It refuses 1 and less, which are more likely meant as fractions.
func percentOrOff(value string) (float64, error) {
	percent, err := strconv.ParseFloat(strings.TrimSpace(strings.TrimSuffix(value, "%")), 64)
	if err == nil && percent > 1 && percent < 100 {
		return percent, nil
	}
	if IsOff(value) || isOneOf(value, "never") {
		return 0, nil
	}
	return 0, errors.New("use a percentage of the memory limit that is above 1 and below 100, like 90, or off")
}
