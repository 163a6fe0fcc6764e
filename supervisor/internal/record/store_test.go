package record

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/candor-init/candor/exitcode"
	"github.com/candor-init/candor/internal/model"
)

// fixture is format 1 as released. Every later version has to open it, so it is only ever added to.
func fixture(t testing.TB) []byte {
	content, err := os.ReadFile("testdata/format-1.json")
	require.NoError(t, err)
	return content
}

func dirWith(t *testing.T, content []byte) string {
	dir := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(dir, stateFile), content, 0o644))
	return dir
}

func contentOf(t *testing.T, dir, name string) string {
	content, err := os.ReadFile(filepath.Join(dir, name))
	require.NoError(t, err)
	return string(content)
}

func TestFormat1OpensAndSavesWhole(t *testing.T) {
	dir := dirWith(t, fixture(t))
	store, history, warning, err := openStore(dir, nil)
	require.NoError(t, err)
	require.Empty(t, warning)
	require.EqualValues(t, 2, history.Programs["postgres"].Exits[exitcode.OOM])
	require.Equal(t, map[string]model.DataState{"/data/new": model.DataFilling, "/data/pg": model.DataFilled}, history.DataDirs)
	require.Equal(t, model.ProbableOOM, history.Endings[2].Cause)
	require.NoError(t, store.save(history))
	require.JSONEq(t, string(fixture(t)), contentOf(t, dir, stateFile))
}

// laterFixtures have the keys that format 1 gained after its first release.
func laterFixtures(t *testing.T) [][]byte {
	return [][]byte{[]byte(contentOf(t, "testdata", "format-1-causes.json")), []byte(contentOf(t, "testdata", "format-1-parts.json"))}
}

func TestLaterKeysOpenAndSaveWhole(t *testing.T) {
	for _, content := range laterFixtures(t) {
		dir := dirWith(t, content)
		store, history, _, err := openStore(dir, nil)
		require.NoError(t, err)
		require.NoError(t, store.save(history))
		require.JSONEq(t, string(content), contentOf(t, dir, stateFile))
	}
}

func TestAnEarlierReleasesFilesBecomePrivateBeforeAnySave(t *testing.T) {
	dir := dirWith(t, fixture(t))
	for _, name := range []string{memoryFile, reserveFile, stateFile + ".new", stateFile + ".unreadable-1", "another's"} {
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), nil, 0o644))
	}
	requirePrivate := func() {
		entries, err := os.ReadDir(dir)
		require.NoError(t, err)
		for _, entry := range entries {
			info, err := entry.Info()
			require.NoError(t, err)
			require.Equal(t, entry.Name() != "another's", info.Mode() == 0o600, entry.Name())
		}
	}
	store, history, _, err := openStore(dir, nil)
	require.NoError(t, err)
	requirePrivate()
	require.NoError(t, os.Remove(filepath.Join(dir, memoryFile)))
	require.NoError(t, errors.Join(store.save(history), store.saveMemory(model.MemorySample{})))
	requirePrivate()
}

func TestTheFixturesUseEveryField(t *testing.T) {
	used := map[string]bool{}
	var visit func(reflect.Value)
	visit = func(v reflect.Value) {
		switch v = reflect.Indirect(v); {
		case v.Kind() == reflect.Map, v.Kind() == reflect.Slice:
			for _, element := range v.Seq2() {
				visit(element)
			}
		case v.Kind() == reflect.Struct && v.Type() != reflect.TypeFor[time.Time]():
			for field, value := range v.Fields() {
				if field.Tag.Get("json") == "-" {
					continue // It is not stored in this file.
				}
				name := v.Type().Name() + "." + field.Name
				used[name] = used[name] || !value.IsZero()
				visit(value)
			}
		}
	}
	for _, content := range append(laterFixtures(t), fixture(t)) {
		history, err := decode(content)
		require.NoError(t, err)
		visit(reflect.ValueOf(history))
	}
	require.Contains(t, used, "NodeEvidence.BootID")
	for name, isUsed := range used {
		require.True(t, isUsed, "give %s a value in the fixture", name)
	}
}

func TestUnreadableStateIsSetAsideUpToALimit(t *testing.T) {
	dir := t.TempDir()
	damage := []string{"", "\x00\x00", "{", "[]", "null", "{}", `{"format":0}`, `{"format":"1"}`, `{"format":1,"programs":null}`, `{"format":1,"oom_kills":-1}`}
	require.Len(t, damage, maxSetAside)
	for i, content := range append(damage, "one too many") {
		require.NoError(t, os.WriteFile(filepath.Join(dir, stateFile), []byte(content), 0o644))
		store, history, warning, err := openStore(dir, nil)
		if i == maxSetAside {
			require.ErrorContains(t, err, "delete them")
			require.Equal(t, content, contentOf(t, dir, stateFile))
			break
		}
		require.NoError(t, err)
		aside := fmt.Sprintf("%s.unreadable-%d", stateFile, i+1)
		require.Contains(t, warning, aside)
		require.Equal(t, content, contentOf(t, dir, aside))
		require.Equal(t, model.NewHistory(), history)
		require.NoError(t, store.dir.Close())
	}
}

func TestNewerStateIsLeftUntouched(t *testing.T) {
	const newer = `{"format":2,"programs":[]}`
	dir := dirWith(t, []byte(newer))
	_, _, _, err := openStore(dir, nil)
	require.ErrorContains(t, err, "newer candor")
	require.Equal(t, newer, contentOf(t, dir, stateFile))
}

func TestReadClosesAContainerOnlyIfItsCandorIsGone(t *testing.T) {
	dir := dirWith(t, fixture(t))
	store, _, _, err := openStore(dir, nil)
	require.NoError(t, err)
	history, err := ReadHistory(dir)
	require.NoError(t, err)
	require.Len(t, history.Endings, 3)

	require.NoError(t, store.dir.Close())
	history, err = ReadHistory(dir)
	require.NoError(t, err)
	require.Len(t, history.Endings, 4)
	require.Equal(t, string(fixture(t)), contentOf(t, dir, stateFile))
}

func TestTheLargestStateStillOpens(t *testing.T) {
	history := model.NewHistory()
	for i := range model.MaxPrograms + 50 {
		for _, reason := range exitcode.Reasons()[:2] {
			history.RecordEnding(model.EndingRecord{Ending: model.Ending{
				Program: fmt.Sprintf("%0100d", i), Reason: reason, EndedAt: time.Unix(int64(i), 0), Message: strings.Repeat("x", 1024),
			}})
		}
	}
	require.Len(t, history.Programs, model.MaxPrograms)
	require.NotContains(t, history.Programs, fmt.Sprintf("%0100d", 49), "the stalest go first")
	content, err := json.Marshal(history)
	require.NoError(t, err)
	require.Less(t, len(content), maxFileSize)
}

// Whatever opens must take every change, and open again.
func FuzzDecode(f *testing.F) {
	f.Add(fixture(f))
	f.Add([]byte(`{"format":1}`))
	f.Add([]byte(`{"format":1,"programs":{"":{"exits":null,"last":{}}},"endings":[{}],"run":{"programs":[{}]}}`))
	f.Fuzz(func(t *testing.T, content []byte) {
		history, err := decode(content)
		if err != nil {
			return
		}
		history.RecordUnreported(time.Unix(0, 0), model.NodeEvidence{})
		history.CountIfRestart("db", true)
		history.RecordEnding(model.EndingRecord{Ending: model.Ending{Program: "db", Reason: exitcode.Failed}})
		history.SetData("/data", model.DataFilled)
		history.Merge(model.NewHistory())
		require.LessOrEqual(t, len(history.Endings), model.MaxEndings)
		saved, err := json.Marshal(history)
		if err != nil {
			return // a time zone that Go reads and will not write; the save fails with a warning
		}
		again, err := decode(saved)
		require.NoError(t, err)
		require.Equal(t, history.Programs["db"].Exits, again.Programs["db"].Exits)
	})
}

func TestAnEarlierReleasesQuoteStaysOffThePort(t *testing.T) {
	history, err := decode(laterFixtures(t)[0])
	require.NoError(t, err)
	last := history.Programs["redis"].Last
	assert.Equal(t, "candor: stop-timeout: redis was killed by SIGKILL after 1h. Exit code 137.", last.Public().Message)
	assert.Equal(t, "redis was killed by SIGKILL after 1h. Exit code 137.", last.Summary())
	again := model.NewHistory().CompleteEnding(*last) // as when a nested candor of that release reports it
	assert.Contains(t, again.Message, last.Quote)
	assert.Equal(t, last.Public(), again.Public())
}

func TestLaterChangesLeaveACloneAlone(t *testing.T) {
	history, err := decode(fixture(t))
	require.NoError(t, err)
	clone := history.Clone()
	history.RecordUnreported(time.Now(), model.NodeEvidence{})
	history.CountIfRestart("postgres", false)
	history.SetData("/data/pg", model.NoDataRecorded)
	original, _ := decode(fixture(t))
	require.Equal(t, original, clone)
}
