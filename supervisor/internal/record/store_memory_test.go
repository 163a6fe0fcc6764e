package record

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/candor-init/candor/internal/model"
)

// causeWith explains the death of the fixture's container, whose node has counted 7 OOM kills then and 9 now.
func causeWith(t *testing.T, memory []byte) model.Cause {
	dir := dirWith(t, fixture(t))
	if memory != nil {
		require.NoError(t, os.WriteFile(filepath.Join(dir, memoryFile), memory, 0o644))
	}
	history, err := readHistoryFiles(dir)
	require.NoError(t, err)
	history.Container.StoppingAt = time.Time{}
	return history.RecordUnreported(time.Now(), model.NodeEvidence{BootID: history.Container.Node.BootID, OOMKills: 9})[0].Cause
}

func memoryFixture(t testing.TB) string {
	content, err := os.ReadFile("testdata/format-1-memory.json")
	require.NoError(t, err)
	return string(content)
}

func TestOnlyTheContainersOwnSampleMakesAProbableOOM(t *testing.T) {
	own := memoryFixture(t)
	require.Equal(t, model.ProbableOOM, causeWith(t, []byte(own)))
	require.Equal(t, model.UnknownCause, causeWith(t, nil), "a release that kept no sample")
	for name, content := range map[string]string{
		"an earlier container's": strings.Replace(own, `"written_at": "2026-03-01T10:11`, `"written_at": "2026-03-01T10:08`, 1),
		"the kills are outlived": strings.Replace(own, `"outlived_oom_kills": 8`, `"outlived_oom_kills": 9`, 1),
		"cut short":              own[:len(own)/2],
		"lost in a power cut":    strings.Repeat("\x00", memoryFileSize),
	} {
		require.Equal(t, model.UnknownCause, causeWith(t, []byte(content)), name)
	}
}

func TestASampleIsStoredWholeAndInPlace(t *testing.T) {
	var stored storedSample
	require.NoError(t, json.Unmarshal([]byte(memoryFixture(t)), &stored))
	again, err := json.Marshal(stored)
	require.NoError(t, err)
	require.JSONEq(t, memoryFixture(t), string(again))

	dir := dirWith(t, fixture(t))
	store, _, _, err := openStore(dir, func() {})
	require.NoError(t, err)
	for _, sample := range []model.MemorySample{stored.Sample, {Used: 1}} {
		require.NoError(t, store.saveMemory(sample))
		require.Len(t, contentOf(t, dir, memoryFile), memoryFileSize)
		container := model.OpenContainer{Programs: []model.OpenRun{{Name: "db"}}}
		loadMemory(&container, dir)
		require.Equal(t, sample, container.Memory)
	}
}

func FuzzStoredSample(f *testing.F) {
	f.Add(memoryFixture(f))
	f.Fuzz(func(t *testing.T, content string) {
		var stored storedSample
		if json.Unmarshal([]byte(content), &stored) == nil {
			note := stored.Sample.Note(true)
			require.NotContains(t, note, "\n")
			require.Less(t, len(note), 280)
		}
	})
}
