//go:build servers && slow

package wrappers

import "testing"

// Here a look at every process takes seconds. It runs alone, as it would starve the tests beside it.
func TestADrainRunsAboveAPostgresThatIsOverrun(t *testing.T) {
	requireDrainAboveACrowd(t, 1000, 50)
}
