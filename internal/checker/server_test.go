package checker

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/candor-init/candor/internal/model"
)

func TestOnlyACheckThatNeverGetsAnAnswerHintsAndOnlyOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		hints := func(check model.Check, first model.Answer) (list []string) {
			watch, result := firstAnswer{since: time.Now()}, model.Result{State: first}
			for range 100 {
				if text := watch.hint("db", check, result); text != "" {
					list = append(list, text)
				}
				result = model.Result{Detail: "timed out", MovedTo: "redis://10.0.0.1:7000"}
				time.Sleep(time.Second)
			}
			return list
		}
		list := hints(model.Check{FindsServer: true}, model.NoAnswer)
		require.Len(t, list, 1)
		assert.Regexp(t, `in 20s \(redis://10.0.0.1:7000: timed out\).*--db-address HOST:PORT`, list[0])
		assert.Empty(t, hints(model.Check{}, model.NotServing))
		assert.Empty(t, hints(model.Check{Kind: model.ExecCheck}, model.NoAnswer))
	})
}
