//go:build bench

package bench

import (
	"fmt"
	"slices"
	"testing"
	"time"
)

// samples holds each init's measurements.
type samples map[initName][]float64

// interleave measures the inits in turn, so that a change in the machine's mood hits all alike.
func interleave(names []initName, rounds int, measure func(initName) float64) samples {
	s := samples{}
	for round := range rounds {
		for i := range names {
			name := names[(i+round)%len(names)]
			s[name] = append(s[name], measure(name))
		}
	}
	return s
}

func (s samples) median(name initName) float64 {
	sorted := slices.Sorted(slices.Values(s[name]))
	return sorted[len(sorted)/2]
}

func (s samples) print(title, unit string) {
	fmt.Printf("%s, %s\n   ", title, unit)
	for _, name := range allInits {
		if len(s[name]) > 0 {
			fmt.Printf(" %s %.4g  ", name, s.median(name))
		}
	}
	fmt.Println()
}

// atMost prints a figure against its bound, and fails the benchmark if that is missed.
func atMost(b *testing.B, what string, figure, bound float64) {
	verdict := "met"
	if !(figure <= bound) { // which is also true of a figure that is not a number
		verdict = "MISSED"
		b.Fail()
	}
	fmt.Printf("    %s: %.3g, bound %.3g: %s\n", what, figure, bound, verdict)
}

// againstBareGo bounds what candor adds to the cost of Go and its libraries.
func (s samples) againstBareGo(b *testing.B, title string, bound float64) {
	s.print(title, "µs")
	atMost(b, "times bare Go", s.median(candor)/s.median(bareGo), bound)
	fmt.Printf("    times tini: %.3g\n", s.median(candor)/s.median(tini))
}

func micros(d time.Duration) float64 { return float64(d) / float64(time.Microsecond) }
