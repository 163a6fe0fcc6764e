package output

import (
	"bytes"
	"io"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

func TestBytesPassUnchangedAndInOrder(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		reader, writer, err := os.Pipe()
		require.NoError(t, err)
		defer reader.Close()
		var watched, want bytes.Buffer
		to := &Destination{File: writer, OnError: func(err error) { t.Error(err) }}
		r, err := StartRelay(to.Deliver, &watched)
		require.NoError(t, err)
		got := make(chan []byte)
		go func() {
			all, _ := io.ReadAll(reader)
			got <- all
		}()
		for range rapid.IntRange(0, 12).Draw(t, "writes") {
			piece := bytes.Repeat(rapid.SliceOfN(rapid.Byte(), 1, 9).Draw(t, "text"), rapid.SampledFrom([]int{1, 500, 20000}).Draw(t, "times"))
			want.Write(piece)
			_, err := r.WriteEnd().Write(piece)
			require.NoError(t, err)
			if rapid.Bool().Draw(t, "catch up") {
				<-r.Flush()
				require.Equal(t, uint64(want.Len()), to.Written())
			}
		}
		r.WriteEnd().Close()
		<-r.Done()
		<-r.Flush()
		writer.Close()
		require.True(t, bytes.Equal(want.Bytes(), <-got))
		require.True(t, bytes.Equal(want.Bytes(), watched.Bytes()))
	})
}

func TestTheWatcherCatchesUpPastAStalledDestinationInBoundedMemory(t *testing.T) {
	entered, release := make(chan struct{}, 1), make(chan struct{})
	var watched bytes.Buffer
	r, err := StartRelay(func([]byte) {
		entered <- struct{}{}
		<-release
	}, &watched)
	require.NoError(t, err)
	_, _ = r.WriteEnd().WriteString("first\n")
	<-entered
	_, _ = r.WriteEnd().WriteString("last words\n")
	sent := r.Flush()
	assert.Equal(t, "first\nlast words\n", watched.String())
	select {
	case <-sent:
		t.Fatal("called delivered while the destination is stalled")
	default:
	}

	fd := int(r.WriteEnd().Fd())
	require.NoError(t, syscall.SetNonblock(fd, true))
	for range 100 {
		_, _ = syscall.Write(fd, make([]byte, largePipeSize))
		r.Flush()
	}
	assert.Less(t, watched.Len(), 2*maxUnsent)
	close(release)
	<-sent
	r.Stop()
}

func TestAbandoningEndsARelayThatStillHasAWriter(t *testing.T) {
	r, err := StartRelay(func([]byte) {}, nil)
	require.NoError(t, err)
	defer r.WriteEnd().Close()
	r.Stop()
	<-r.Done()
	<-r.Flush()
	_, err = r.WriteEnd().WriteString("late\n")
	assert.ErrorIs(t, err, syscall.EPIPE)
}

func TestEveryLineOfABusyProgramArrivesWithNoFurtherWriteToPushIt(t *testing.T) {
	got := make(chan string)
	r, err := StartRelay(func(data []byte) { got <- string(data) }, nil)
	require.NoError(t, err)
	defer r.WriteEnd().Close()
	for range 200 {
		_, _ = r.WriteEnd().WriteString("line\n")
		require.Equal(t, "line\n", <-got)
	}
}

type panicking struct{}

func (panicking) Write([]byte) (int, error) { panic("a fault") }

func TestAFaultInTheWatcherDoesNotStopTheCopy(t *testing.T) {
	var got strings.Builder
	r, err := StartRelay(func(data []byte) { got.Write(data) }, panicking{})
	require.NoError(t, err)
	for _, line := range []string{"one\n", "two\n"} {
		_, _ = r.WriteEnd().WriteString(line)
		<-r.Flush()
	}
	r.WriteEnd().Close()
	assert.Equal(t, "one\ntwo\n", got.String())
}

func TestAFailingDestinationIsReportedOnce(t *testing.T) {
	full, err := os.OpenFile("/dev/full", os.O_WRONLY, 0)
	require.NoError(t, err)
	defer full.Close()
	var reports []error
	to := &Destination{File: full, OnError: func(err error) { reports = append(reports, err) }}
	to.Deliver([]byte("one\n"))
	to.Deliver([]byte("two\n"))
	require.Len(t, reports, 1)
	assert.ErrorIs(t, reports[0], syscall.ENOSPC)
}

func TestWritesEndWithALineAndFitThePipesAtomicSize(t *testing.T) {
	line := strings.Repeat("x", 119) + "\n"
	assert.Len(t, wholeLines([]byte(strings.Repeat(line, 100))), 34*120)
	assert.Len(t, wholeLines([]byte(strings.Repeat("x", 9000)+"\n"+line)), 9001)
	assert.Len(t, wholeLines([]byte("a prompt: ")), 10)
}
