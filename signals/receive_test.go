package signals

import (
	"os"
	"os/signal"
	"runtime/debug"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/candor-init/candor/test/testkit/container"
)

// copyVariable marks a copy of the test binary that runs one test, since a process can subscribe only once.
const copyVariable = "SIGNALS_TEST_COPY"

// emulated is a command line that runs this test binary, built for another processor. test/dist sets it.
var emulated = os.Getenv("SIGNALS_TEST_EMULATED")

func TestMain(m *testing.M) {
	if os.Getenv(copyVariable) != "" {
		os.Exit(m.Run())
	}
	container.Main(m)
}

// inCopies runs a test in a container of its own for each state that a parent can leave signals in.
func inCopies(t *testing.T, test func(signals <-chan syscall.Signal)) {
	if os.Getenv(copyVariable) != "" {
		test(Receive())
		return
	}
	binary := []string{container.TestBinary}
	if emulated != "" {
		binary = strings.Fields(emulated)
	}
	for _, inherited := range []string{"--default-signal", "--ignore-signal", "--block-signal"} {
		c := container.Start(t, container.Spec{
			Args: slices.Concat([]string{"env", inherited}, binary, []string{"-test.run=^" + t.Name() + "$"}),
			Env:  []string{copyVariable + "=1", "SIGNALS_TEST_EMULATED=" + emulated},
		})
		require.Zero(t, c.Wait(), inherited)
	}
}

func raise(sig syscall.Signal) { _ = syscall.Kill(os.Getpid(), sig) }

// canRaise is false for what qemu-user keeps for itself: the last two signals, and now and then a fault that was sent with kill.
func canRaise(sig syscall.Signal) bool {
	faults := []syscall.Signal{syscall.SIGSEGV, syscall.SIGBUS, syscall.SIGFPE, syscall.SIGILL, syscall.SIGTRAP, syscall.SIGSYS}
	return emulated == "" || sig <= lastRealTime-2 && !slices.Contains(faults, sig)
}

func TestEachSignalArrives(t *testing.T) {
	inCopies(t, func(signals <-chan syscall.Signal) {
		require.False(t, AnyArrived())
		for sig := range lastRealTime + 1 {
			if Receivable(sig) && canRaise(sig) {
				raise(sig)
				require.Equal(t, sig, <-signals)
			}
		}
		require.True(t, AnyArrived())
	})
}

func TestAStormCrowdsOutNoOtherSignal(t *testing.T) {
	inCopies(t, func(signals <-chan syscall.Signal) {
		for range 5000 {
			raise(syscall.SIGHUP)
		}
		raise(syscall.SIGTERM)
		for sig := range signals {
			if sig == syscall.SIGTERM {
				return
			}
			raise(syscall.SIGHUP)
		}
	})
}

func TestAClosedPipeOnStandardOutputIsAnError(t *testing.T) {
	inCopies(t, func(signals <-chan syscall.Signal) {
		reader, writer, err := os.Pipe()
		require.NoError(t, err)
		require.NoError(t, reader.Close())
		require.NoError(t, syscall.Dup3(int(writer.Fd()), syscall.Stdout, 0))
		_, err = os.Stdout.WriteString("lost")
		require.NoError(t, syscall.Dup3(syscall.Stderr, syscall.Stdout, 0))
		require.ErrorIs(t, err, syscall.EPIPE)
		raise(syscall.SIGTERM)
		require.Equal(t, syscall.SIGTERM, <-signals, "PIPE is candor's own affair")
	})
}

func TestAFaultIsStillAPanic(t *testing.T) {
	inCopies(t, func(signals <-chan syscall.Signal) {
		var nowhere *int
		require.Panics(t, func() { *nowhere = 1 })

		// Going past the end of a mapped file raises BUS.
		empty, err := os.CreateTemp(t.TempDir(), "")
		require.NoError(t, err)
		page, err := syscall.Mmap(int(empty.Fd()), 0, os.Getpagesize(), syscall.PROT_READ|syscall.PROT_WRITE, syscall.MAP_SHARED)
		require.NoError(t, err)
		debug.SetPanicOnFault(true)
		require.Panics(t, func() { page[0]++ })

		raise(syscall.SIGTERM)
		require.Equal(t, syscall.SIGTERM, <-signals, "a fault is not forwarded")
	})
}

func TestAProgramThatUsesTheLibraryKeepsItsOwnSubscription(t *testing.T) {
	own := make(chan os.Signal, 1)
	inCopies(t, func(signals <-chan syscall.Signal) {
		signal.Notify(own, syscall.SIGUSR1)
		raise(syscall.SIGUSR1)
		require.Equal(t, syscall.SIGUSR1, <-signals)
		require.Equal(t, syscall.SIGUSR1, <-own)
	})
}
