package record

import (
	"sync"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/candor-init/candor/exitcode"
	"github.com/candor-init/candor/internal/model"
)

// fakeVolume is a recorder on a volume that the test controls.
type fakeVolume struct {
	*Recorder
	lines []string

	mutex        sync.Mutex
	stored       *model.History
	storedSample model.MemorySample
	err          error
	delay        time.Duration
}

// newFixture starts from a history with one failure of db. beforeLoad stands for whatever delays the load.
func newFixture(beforeLoad func(inUse func())) *fakeVolume {
	f := &fakeVolume{}
	f.Recorder = NewRecorder("/state", false, Services{CountError: func() {}, Log: func(_ model.Level, _, text string) { f.lines = append(f.lines, text) }})
	f.disk.load = func(inUse func()) loadResult {
		beforeLoad(inUse)
		history := model.NewHistory()
		history.RecordEnding(failure().Record)
		history.SetData("/data", model.DataFilled)
		return loadResult{store: f, history: history}
	}
	f.Open([]*model.Program{{Name: "db", Main: true}})
	f.RecordStart(model.ProgramStart{Open: model.OpenRun{Name: "db"}, Main: true, First: true})
	return f
}

func atOnce(func()) {}

func failure() model.ProgramEnd {
	return model.ProgramEnd{Record: model.EndingRecord{Ending: model.Ending{Program: "db", Reason: exitcode.Failed}}}
}

func failures(history *model.History) uint64 { return history.Programs["db"].Exits[exitcode.Failed] }

func (f *fakeVolume) save(history *model.History) error {
	f.mutex.Lock()
	delay, err := f.delay, f.err
	f.mutex.Unlock()
	time.Sleep(delay)
	f.mutex.Lock()
	defer f.mutex.Unlock()
	if err == nil {
		f.stored = history
	}
	return err
}

func (f *fakeVolume) saveMemory(sample model.MemorySample) error {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	f.storedSample = sample
	return nil
}

func (f *fakeVolume) setVolume(delay time.Duration, err error) {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	f.delay, f.err = delay, err
}

// runFor is the owner's loop.
func (f *fakeVolume) runFor(d time.Duration) {
	f.Save()
	over := time.After(d)
	for {
		select {
		case update := <-f.Updates():
			update()
		case <-over:
			return
		}
	}
}

func TestATotalIsPublishedOnlyOnceItIsSaved(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(atOnce)
		require.NotNil(t, f.stored.Container, "a kill from now on has to be noticed")
		f.setVolume(time.Second, nil)
		f.RecordEnding(failure())
		f.runFor(time.Second / 2)
		require.EqualValues(t, 1, failures(f.Published()))
		f.runFor(time.Second)
		require.EqualValues(t, 2, failures(f.Published()))
		f.Close()
		require.Nil(t, f.stored.Container)
		require.Empty(t, f.lines)
	})
}

func TestAHungSaveHoldsUpNeitherTheTotalsNorTheExit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(atOnce)
		f.setVolume(time.Hour, nil)
		f.RecordEnding(failure())
		f.runFor(diskTimeout + time.Millisecond)
		require.EqualValues(t, 2, failures(f.Published()))
		require.False(t, f.Persistent())
		start := time.Now()
		f.Close()
		require.Equal(t, diskTimeout/10, time.Since(start))
		require.Len(t, f.lines, 1)
		time.Sleep(2 * time.Hour) // for the writes to end with the test
	})
}

func TestAFailedSaveIsRepeatedUntilItWorks(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(atOnce)
		f.setVolume(0, syscall.ENOSPC)
		f.RecordEnding(failure())
		f.runFor(10*retryDelay + time.Second)
		require.False(t, f.Persistent())
		f.setVolume(0, nil)
		f.runFor(retryDelay)
		require.True(t, f.Persistent())
		require.EqualValues(t, 2, failures(f.stored))
		require.Len(t, f.lines, 2)
		require.Contains(t, f.lines[0], "no space left")
		require.Contains(t, f.lines[1], "being saved again")
		f.Close()
	})
}

func TestAHistoryThatComesLateGoesOn(t *testing.T) {
	for source, beforeLoad := range map[LoadState]func(func()){
		Loading: func(func()) { time.Sleep(time.Minute) },
		LockedByOther: func(inUse func()) {
			inUse()
			time.Sleep(time.Minute)
		},
	} {
		synctest.Test(t, func(t *testing.T) {
			start := time.Now()
			f := newFixture(beforeLoad)
			require.LessOrEqual(t, time.Since(start), diskTimeout)
			require.Equal(t, source, f.LoadState())
			f.RecordEnding(failure())
			f.runFor(2 * time.Minute)
			<-f.LoadDone()
			require.Equal(t, Loaded, f.LoadState())
			require.Equal(t, model.DataFilled, f.DataState("/data"))
			require.EqualValues(t, 2, failures(f.stored))
			require.EqualValues(t, 1, f.stored.Programs["db"].ContainerRestarts)
			f.Close()
		})
	}
}

func TestAnEndingWaitsBrieflyForTheLastContainerToLetGo(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(func(inUse func()) {
			inUse()
			time.Sleep(diskTimeout / 2)
		})
		f.RecordEnding(failure())
		f.Close()
		require.EqualValues(t, 2, failures(f.stored))
		require.Nil(t, f.stored.Container)
	})
}

func TestASampleWaitsForTheVolumeButNotForASave(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(func(func()) { time.Sleep(time.Minute) })
		f.setVolume(time.Hour, nil)
		f.SetMemorySample(model.MemorySample{At: time.Now(), Used: 1})
		f.runFor(2 * time.Minute)
		synctest.Wait()
		require.EqualValues(t, 1, f.storedSample.Used)
		f.SetMemorySample(model.MemorySample{At: time.Now(), Used: 2})
		synctest.Wait()
		require.EqualValues(t, 2, f.storedSample.Used)
		require.Nil(t, f.stored)
		f.setVolume(0, nil)
		f.runFor(2 * time.Hour)
	})
}
