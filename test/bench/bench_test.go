//go:build bench

// Package bench measures candor beside other inits, each a real PID 1. docs/reference/performance.md has the method.
package bench

import (
	"fmt"
	"os"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/candor-init/candor/test/testkit/container"
)

func TestMain(m *testing.M) { container.Main(m) }

// settle lets an init finish starting and fall asleep, as it would have in a real container.
const settle = 30 * time.Millisecond

func BenchmarkStart(b *testing.B) {
	l := newLab(b)
	measure := func(name initName) float64 {
		in, took := l.run(name, "orders")
		in.end()
		return micros(took)
	}
	s := interleave(forwarders, 1000, measure)
	s[supervisord] = interleave([]initName{supervisord}, 3, measure)[supervisord]
	s.againstBareGo(b, "exec to the child running", 2.5)
}

func (in *instance) forward(sig syscall.Signal) float64 {
	sent := now()
	require.NoError(in.b, in.cmd.Process.Signal(sig))
	return micros(in.stamp() - sent)
}

func BenchmarkForward(b *testing.B) {
	l, running := newLab(b), map[initName]*instance{}
	for _, name := range forwarders {
		running[name], _ = l.run(name, "signals")
		running[name].stamp()
	}
	interleave(forwarders, 1000, func(name initName) float64 {
		time.Sleep(2 * time.Millisecond)
		return running[name].forward(syscall.SIGUSR1)
	}).againstBareGo(b, "forwarding a signal", 1.5)

	interleave(forwarders, 30, func(name initName) float64 {
		in, _ := l.run(name, "signals")
		defer in.end()
		in.stamp()
		time.Sleep(settle)
		return in.forward(syscall.SIGTERM)
	}).print("the first stop signal, before which candor looks at its recipient", "µs")
}

func BenchmarkExit(b *testing.B) {
	l := newLab(b)
	interleave(forwarders, 150, func(name initName) float64 {
		in, _ := l.run(name, "orders")
		defer in.end()
		time.Sleep(settle)
		in.order(0)
		require.NoError(b, in.cmd.Wait())
		exited := now()
		return micros(exited - in.stamp())
	}).againstBareGo(b, "the child's death to the init's exit", 2)
}

func BenchmarkSize(b *testing.B) {
	info, err := os.Stat(newLab(b).candor)
	require.NoError(b, err)
	fmt.Println("binary")
	atMost(b, "MiB", float64(info.Size())/(1<<20), 12.5)
}
