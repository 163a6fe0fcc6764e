package check

import (
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/candor-init/candor/internal/model"
)

func TestACheckThatIsSlowToPassHintsOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		hints := func(check model.Check, first model.CheckState) (all string) {
			watch, result := hinter{program: "db", check: check, since: time.Now()}, model.CheckResult{State: first}
			for range 100 {
				all += watch.hint(result)
				result = model.CheckResult{Detail: "timed out", MovedTo: "redis://10.0.0.1:7000"}
				time.Sleep(time.Second)
			}
			require.LessOrEqual(t, strings.Count(all, "timed out"), 1)
			return all
		}
		assert.Regexp(t, `in 20s \(redis://10.0.0.1:7000: timed out\).*--db-address HOST:PORT`, hints(model.Check{FindsServer: true}, model.NoAnswer))
		assert.Contains(t, hints(model.Check{Kind: model.ExecCheck}, model.NoAnswer), "by hand")
		assert.Contains(t, hints(model.Check{Spec: "file:/ready"}, model.NoAnswer), "correct the path")
		assert.Contains(t, hints(model.Check{Ready: true}, model.NotServing), "still not ready after 20s")
		assert.Empty(t, hints(model.Check{Live: true}, model.NotServing))
		assert.Empty(t, hints(model.Check{Ready: true}, model.Serving))
		assert.Empty(t, hints(model.Check{Kind: model.DiskCheck}, model.NoAnswer))
	})
}
