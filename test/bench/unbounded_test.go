//go:build bench

package bench

import (
	"fmt"
	"testing"
	"time"
)

// These figures have no bound. They are measured because the manual gives them.

func BenchmarkOrphans(b *testing.B) {
	const orphans = 2000
	l := newLab(b)
	interleave(forwarders, 3, func(name initName) float64 {
		in, _ := l.run(name, "orders")
		defer in.end()
		time.Sleep(settle)
		before := in.cpu()
		in.order(orphans)
		in.stamp()
		time.Sleep(settle)
		return micros(in.cpu()-before) / orphans
	}).print(fmt.Sprintf("CPU per orphan, of %d", orphans), "µs")
}

func BenchmarkManyCores(b *testing.B) {
	l := newLab(b)
	interleave([]initName{candor, bareGo}, 5, func(name initName) float64 {
		in, _ := l.run(name, "orders", "GOMAXPROCS=64")
		defer in.end()
		time.Sleep(10 * settle)
		return in.privateMiB()
	}).print("private memory, idle, with GOMAXPROCS=64", "MiB")
}
