package probes

import (
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestFile(t *testing.T) {
	path := filepath.Join(t.TempDir(), "ready")
	assert.Equal(t, Result{State: NoAnswer, Detail: "no such file or directory"}, runCheck(t, "file:"+path))
	require.NoError(t, os.WriteFile(path, nil, 0))
	assert.Equal(t, Result{State: Serving}, runCheck(t, "file:"+path))
	require.NoError(t, os.Remove(path))
	assert.Equal(t, NoAnswer, runCheck(t, "file:"+path).State)
}

func TestHungVolumeCostsOneThread(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var calls atomic.Int32
		thawed := make(chan struct{})
		defer func() { stat = os.Stat }()
		stat = func(string) (os.FileInfo, error) {
			calls.Add(1)
			<-thawed
			return nil, nil
		}
		for range 10 {
			assert.Equal(t, Result{State: NoAnswer, Detail: "timed out"}, runWithin(t, time.Second, "file:/hung"))
		}
		assert.EqualValues(t, 1, calls.Load())
		close(thawed)
		assert.Equal(t, Serving, runCheck(t, "file:/hung").State)
	})
}
