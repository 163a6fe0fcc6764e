//go:build servers

package prometheus_test

import (
	"fmt"
	"maps"
	"strconv"
	"strings"
	"testing"

	"github.com/candor-init/candor/test/testkit/container"
)

// Times in this file are in seconds.
const (
	oneMinute = 60
	oneHour   = 60 * oneMinute

	persistent = `candor_state_persistent{}`
	crashed    = `candor_last_exit_info{program="pg", reason="failed", cause="crash"}`
)

// page is what one scrape finds.
type page map[string]int

// watch is one target as Prometheus stores it.
type watch struct {
	scrape, evaluation int // the intervals
	from, until        int // the first scrape, and the end of the test
	pages              map[int]page
}

func newWatch(scrape, evaluation, from, until int) *watch {
	return &watch{scrape, evaluation, from, until, map[int]page{}}
}

// next returns the first scrape that is due at or after a time.
func (w *watch) next(at int) int { return at + ((w.from-at)%w.scrape+w.scrape)%w.scrape }

// serve answers every scrape in a period.
func (w *watch) serve(from, until int, changes page) {
	for at := w.next(from); at < until; at += w.scrape {
		w.pages[at] = page{up: 1, `candor_build_info{version="1"}`: 1, persistent: 1, failed: 0, inARow: 0}
		maps.Copy(w.pages[at], changes)
	}
}

// linger answers one scrape, and returns its time.
func (w *watch) linger(at int, changes page) int {
	w.serve(at, w.next(at)+1, changes)
	return w.next(at)
}

// crashLoop fails on a full disk from a time on, under the kubelet's back-off. It returns when each failure was scraped, if it was.
func (w *watch) crashLoop(at int, history bool) (scraped []int) {
	const kubeletLag = 15
	for failures, backOff := 1, 10; at < w.until; failures, backOff = failures+1, min(2*backOff, 5*oneMinute) {
		ending := page{diskFull: 1, exitTime: at, failed: failures, inARow: failures}
		if !history {
			maps.Copy(ending, page{persistent: 0, failed: 1, inARow: 1})
		}
		switch {
		case history && failures == 1:
		case at+oneMinute < w.from:
			at += oneMinute
		default:
			at = w.linger(max(at, w.from), ending)
			scraped = append(scraped, at)
		}
		at += backOff + kubeletLag
	}
	return scraped
}

// inputs has one sample a second. A scrape that lacks a series which the last one had marks it stale, as a failed one does to all.
func (w *watch) inputs() (list []map[string]string) {
	names := page{up: 0}
	for _, p := range w.pages {
		maps.Copy(names, p)
	}
	for name := range names {
		samples, live := make([]string, w.until+1), false
		for at := range samples {
			value, served := w.pages[at][name]
			switch due := at >= w.from && w.next(at) == at; {
			case due && (served || name == up):
				samples[at], live = strconv.Itoa(value), true
			case due && live:
				samples[at], live = "stale", false
			default:
				samples[at] = "_"
			}
		}
		list = append(list, map[string]string{
			"series": strings.Replace(name, "{", "{"+plainLabels("", "10.0.0.1")+", ", 1), "values": strings.Join(samples, " "),
		})
	}
	return list
}

// span says how many series a query has at each evaluation from one time until another.
type span struct {
	query              string
	from, until, count int
}

func alerts(name string, labels ...string) string {
	return fmt.Sprintf(`ALERTS{alertstate="firing", alertname=%q, %s}`, name, strings.Join(labels, ", "))
}

func countAt(at, query string, count int) map[string]any {
	return map[string]any{"expr": "count(" + query + ") or vector(0)", "eval_time": at, "exp_samples": []map[string]any{{"labels": "{}", "value": count}}}
}

func (w *watch) expect(t *testing.T, spans ...span) {
	t.Helper()
	if container.Race() {
		t.Skip("promtool does all the work, so there is no race to find")
	}
	t.Parallel()
	var tests []map[string]any
	for at := 0; at <= w.until; at += w.evaluation {
		for _, s := range spans {
			if at >= s.from && at < s.until {
				tests = append(tests, countAt(fmt.Sprint(at, "s"), s.query, s.count))
			}
		}
	}
	testRulesEvery(t, shippedRules(t), "1s", fmt.Sprint(w.evaluation, "s"), map[string]any{"input_series": w.inputs(), "promql_expr_test": tests})
}

// atEachPace runs a test with a scrape interval and an evaluation interval, for the extremes of both.
func atEachPace(t *testing.T, test func(t *testing.T, scrape, evaluation int)) {
	t.Helper()
	for _, pace := range [][2]int{{1, 60}, {15, 60}, {60, 60}, {60, 15}} {
		t.Run(fmt.Sprintf("scrape %ds, evaluate %ds", pace[0], pace[1]), func(t *testing.T) { test(t, pace[0], pace[1]) })
	}
}

func TestOneScrapeOfAnEndingIsEnough(t *testing.T) {
	for alert, info := range map[string]string{
		"CandorCrashed":    diskFull,
		"CandorOOMKilled":  `candor_last_exit_info{program="pg", reason="oom"}`,
		"CandorNeverReady": `candor_last_exit_info{program="pg", reason="never-ready"}`,
	} {
		t.Run(alert, func(t *testing.T) {
			atEachPace(t, func(t *testing.T, scrape, evaluation int) {
				w := newWatch(scrape, evaluation, 1, 20*oneMinute)
				seen := w.linger(61, page{info: 1, exitTime: 61})
				w.expect(t,
					span{alerts(alert), seen, seen + 14*oneMinute, 1},
					span{alerts(alert), seen + 16*oneMinute, w.until, 0},
					// Its job's name does not say that it is candor's.
					span{alerts("CandorTargetMissing", `instance!=""`), seen + 7*oneMinute, w.until, 1})
			})
		})
	}
}

func TestAnOldEndingDoesNotPassForTheNewOne(t *testing.T) {
	atEachPace(t, func(t *testing.T, scrape, evaluation int) {
		w := newWatch(scrape, evaluation, 1, 10*oneMinute)
		w.serve(0, 121, page{crashed: 1, exitTime: -oneHour})
		seen := w.linger(121, page{diskFull: 1, exitTime: 121})
		w.expect(t, span{`{__name__=~"ALERTS|candor:.*", cause="crash"}`, 0, w.until, 0}, span{alerts("CandorCrashed", `cause="disk-full"`), seen, w.until, 1})
	})
}

// Real scrapes and evaluations do not fall on whole seconds, as the steps of a subquery do.
func TestAnEndingBetweenTheStepsOfTheSubquery(t *testing.T) {
	for name, samples := range map[string]string{
		"live for less than a second": "_x101 %d _x7 stale",
		"just before the evaluation":  "_x598 %d",
	} {
		t.Run(name, func(t *testing.T) {
			const evaluation = "59s900ms"
			testRulesEvery(t, shippedRules(t), "100ms", evaluation, map[string]any{
				"input_series":     []map[string]string{{"series": diskFull, "values": fmt.Sprintf(samples, 1)}, {"series": exitTime, "values": fmt.Sprintf(samples, 10)}},
				"promql_expr_test": []any{countAt(evaluation, alerts("CandorCrashed", `cause="disk-full"`), 1)},
			})
		})
	}
}

func TestACrashLoopIsOneAlertThroughTheWholeBackOff(t *testing.T) {
	for name, c := range map[string]struct {
		history          bool
		watched, failing int // from when
		scrapes          int // of failures, that it takes
	}{
		"after a healthy time":               {true, 7, 35 * oneMinute, 2},
		"first seen in the middle":           {true, 20*oneMinute + 7, 0, 1},
		"with no history":                    {false, 7, 5 * oneMinute, 3},
		"with no history, and in the middle": {false, 20*oneMinute + 7, 0, 3},
	} {
		t.Run(name, func(t *testing.T) {
			atEachPace(t, func(t *testing.T, scrape, evaluation int) {
				w := newWatch(scrape, evaluation, c.watched, max(c.watched, c.failing)+oneHour)
				healthy := page{}
				if !c.history {
					healthy[persistent] = 0
				}
				w.serve(0, c.failing, healthy)
				scraped := w.crashLoop(c.failing, c.history)
				known := scraped[c.scrapes-1]
				w.expect(t,
					span{alerts("CandorCrashLoop"), 0, known, 0},
					span{alerts("CandorCrashLoop", `cause="disk-full"`), known, w.until, 1},
					span{alerts("CandorCrashed", `cause="disk-full"`), scraped[0], w.until, 1},
					span{`ALERTS{alertstate="firing"}`, known, w.until, 2})
			})
		})
	}
}

func TestWhatIsACrashLoopWithNoHistory(t *testing.T) {
	type exit struct {
		minute int
		info   string
	}
	for name, c := range map[string]struct {
		exits       []exit
		from, until int // the minutes in which it fires
	}{
		"three in 30 minutes":   {[]exit{{1, diskFull}, {2, diskFull}, {29, diskFull}}, 30, 32},
		"three of two kinds":    {[]exit{{1, diskFull}, {2, `candor_last_exit_info{program="pg", reason="signaled"}`}, {3, diskFull}}, 4, 32},
		"three in 32 minutes":   {exits: []exit{{1, diskFull}, {20, diskFull}, {33, diskFull}}},
		"two, after an old one": {exits: []exit{{-60, crashed}, {5, diskFull}, {6, diskFull}}},
		"two, after a stop":     {exits: []exit{{1, stopped}, {5, diskFull}, {6, diskFull}}},
		"three clean restarts":  {exits: []exit{{1, stopped}, {5, stopped}, {6, stopped}}},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWatch(15, oneMinute, 7, 45*oneMinute)
			for _, e := range c.exits {
				at := e.minute*oneMinute + 1
				w.linger(max(at, 0), page{persistent: 0, e.info: 1, exitTime: at})
			}
			from, until := c.from*oneMinute, c.until*oneMinute
			w.expect(t,
				span{alerts("CandorCrashLoop"), 0, from, 0},
				span{alerts("CandorCrashLoop", `cause="disk-full"`), from, until, 1},
				span{alerts("CandorCrashLoop"), until, w.until, 0})
		})
	}
}

func TestACrashLoopDoesNotHideAMissingTargetForGood(t *testing.T) {
	w := newWatch(15, oneMinute, 7, 30*oneMinute)
	seen := w.linger(oneMinute, page{diskFull: 1, exitTime: oneMinute, failed: 3, inARow: 3})
	w.expect(t,
		span{alerts("CandorCrashLoop"), seen, 15 * oneMinute, 1},
		span{alerts("CandorTargetMissing"), 0, 17 * oneMinute, 0},
		span{alerts("CandorTargetMissing", `instance!=""`), 22 * oneMinute, w.until, 1})
}

func TestACrashLoopDoesNotHideAnotherTarget(t *testing.T) {
	looping := scenarios["a crash loop on a full disk"]
	testRules(t, map[string]any{
		"input_series":     inputs(append([]target{{"db-1", "10.0.0.2", 0, forever, map[string]value{up: step(20, 1, 0)}}}, looping.targets...), plainLabels),
		"promql_expr_test": expectations(append([]firing{{"CandorTargetMissing", 25, forever, `instance="10.0.0.2:9770"`}}, looping.want...)),
	})
}
