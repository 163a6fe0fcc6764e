//go:build servers

package prometheus_test

import (
	"fmt"
	"math"
	"strings"
	"testing"
)

// TestTheMemoryAlertNeedsGrowth follows each server for up to two days. Figures are percentages of 64 GiB.
func TestTheMemoryAlertNeedsGrowth(t *testing.T) {
	const hour, day = 60, 24 * 60
	// Days of all the rules would take minutes.
	all := string(read(t, "alerts.yml"))
	first, next := strings.Index(all, "      - record: candor:memory:bytes"), strings.Index(all, "      - alert: CandorHistoryNotPersistent")
	rules := writeTemp(t, "groups:\n  - name: memory\n    rules:\n"+all[first:next])
	rising := func(from, to, perHour float64) value {
		return func(minute int) float64 { return min(to, from+perHour*float64(minute)/hour) }
	}
	wavy := func(base value, by, period float64) value {
		return func(minute int) float64 { return base(minute) + by*math.Sin(2*math.Pi*float64(minute)/period) }
	}
	for name, c := range map[string]struct {
		used, limit value // the limit is 100 unless set
		lasts       int
		// It fires once, beginning by the minute from and ending by the minute until, if that is set. With no from, it never does.
		from, until int
	}{
		"ScyllaDB at 92%":          {used: wavy(always(92), 0.2, 7), lasts: 30 * hour},
		"flat at 98%":              {used: wavy(always(98), 0.2, 7), lasts: 2 * hour},
		"a cache that fills":       {used: rising(60, 93, 20), lasts: 30 * hour},
		"a daily cycle":            {used: wavy(always(92), 1.5, day), lasts: 2 * day},
		"a lowered limit":          {used: always(91), limit: step(hour, 100, 93), lasts: 2 * hour},
		"a raised limit, taken up": {used: step(hour, 92, 184), limit: step(hour, 100, 200), lasts: 2 * hour},

		"a leak of a point a minute": {used: rising(80, 100, 60), lasts: 20, from: 16},
		"a leak of a point an hour":  {used: wavy(rising(89, 100, 1), 0.3, 7), lasts: 10 * hour, from: 6 * hour},
		"a leak of two points a day": {used: wavy(rising(91, 100, 2.0/24), 0.3, 7), lasts: 2 * day, from: 25 * hour},
		"a leak in steps":            {used: func(minute int) float64 { return float64(91 + minute/(2*hour)*2) }, lasts: 9 * hour, from: 4*hour + 2},
		"a leak, with missed scrapes": {used: func(minute int) float64 {
			return during(0, 6, rising(90, 100, 5)(minute), absent)(minute % 10)
		}, lasts: 2 * hour, from: hour},
		"a leak, and a restart":      {used: func(minute int) float64 { return step(hour, rising(90, 100, 8)(minute), 40)(minute) }, lasts: 2 * hour, from: 35, until: hour + 16},
		"a leak, and a raised limit": {used: rising(90, 100, 8), limit: step(hour, 100, 200), lasts: 2 * hour, from: 35, until: hour + 1},
		"a leak that ends":           {used: rising(90, 96, 8), lasts: 9 * hour, from: 35, until: 8 * hour},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			if c.limit == nil {
				c.limit = always(100)
			}
			series := func(name string, v value) map[string]string {
				var samples strings.Builder
				for minute := range c.lasts + 1 {
					if c.used(minute) == absent {
						samples.WriteString(" stale")
					} else {
						fmt.Fprintf(&samples, " %.0f", v(minute)*0.64*(1<<30))
					}
				}
				return map[string]string{"series": name + `{instance="db"}`, "values": samples.String()[1:]}
			}
			const fires = `(count(ALERTS{alertname="CandorNearMemoryLimit", alertstate="firing"}) or vector(0))`
			var tests []map[string]any
			expect := func(query string, minute, want int) {
				tests = append(tests, map[string]any{"expr": query, "eval_time": fmt.Sprintf("%dm", minute), "exp_samples": []map[string]any{{"labels": "{}", "value": want}}})
			}
			changes := 0
			for want, minute := range map[int]int{1: c.from, 0: c.until} {
				if minute > 0 {
					expect(fires, minute, want)
					changes++
				}
			}
			expect(fmt.Sprintf("changes(%s[%dm:1m])", fires, c.lasts+1), c.lasts, changes)
			expect(fires, 0, 0)
			testRulesIn(t, rules, map[string]any{
				"input_series":     []map[string]string{series("candor_memory_unreclaimable_bytes", c.used), series("candor_memory_limit_bytes", c.limit)},
				"promql_expr_test": tests,
			})
		})
	}
}
