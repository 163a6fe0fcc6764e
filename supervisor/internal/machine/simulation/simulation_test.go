package simulation

import (
	"container/heap"
	"flag"
	"fmt"
	"math/rand/v2"
	"runtime"
	"runtime/debug"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// quickRuns is the share that runs with the other tests.
const quickRuns = 20000

var (
	runs    = flag.Uint64("runs", quickRuns, "how many containers to simulate, with the seeds from 1")
	oneSeed = flag.Uint64("seed", 0, "simulate only this seed, and print its transcript")
)

func TestContainers(t *testing.T) {
	if *oneSeed != 0 {
		s := simulate(*oneSeed, true)
		t.Log(s.transcript(len(s.lines)))
		require.Empty(t, s.violation)
		return
	}
	defer debug.SetGCPercent(debug.SetGCPercent(2000))
	var (
		last     atomic.Uint64
		workers  sync.WaitGroup
		reported sync.Map // the rules that have been seen to break
	)
	for range runtime.GOMAXPROCS(0) {
		workers.Go(func() {
			for seed := last.Add(1); seed <= *runs && (seed <= quickRuns || !t.Failed()); seed = last.Add(1) {
				rule := simulate(seed, false).violation
				if _, known := reported.LoadOrStore(rule, true); rule != "" && !known {
					t.Errorf("seed %d breaks the rule: %s\n%s", seed, rule, simulate(seed, true).transcript(16))
				}
			}
		})
	}
	workers.Wait()
}

func TestASeedAlwaysGivesTheSameContainer(t *testing.T) {
	for seed := uint64(1); seed <= 200; seed++ {
		require.Equal(t, simulate(seed, true).lines, simulate(seed, true).lines)
	}
}

// The rules would hold trivially in containers where nothing happens.
func TestEveryKindOfEndingHappens(t *testing.T) {
	seen := map[string]bool{}
	for seed := uint64(1); seed <= 3000; seed++ {
		if s := simulate(seed, false); s.finish != nil {
			seen[string(s.finish.Reason)] = true
		}
	}
	for _, reason := range strings.Fields("stopped completed unexpected-exit failed signaled oom stop-timeout spawn-failed unhealthy never-ready") {
		require.True(t, seen[reason], reason)
	}
}

// sim is one made-up container.
type sim struct {
	*rand.Rand
	now    time.Duration
	agenda agenda
	serial int

	settings
	kernel
	driver
	history
	firstBoot *firstBoot // nil in other containers

	tracing   bool
	lines     []string
	violation string
}

// broken unwinds a simulation whose rule has been violated.
type broken string

func simulate(seed uint64, tracing bool) *sim {
	return simulateScenario(seed, tracing, (*sim).begin, (*sim).judgeEnd)
}

func (s *sim) begin() {
	s.chooseSettings()
	s.boot()
	s.scheduleFaults()
}

func simulateScenario(seed uint64, tracing bool, begin, judgeEnd func(*sim)) (s *sim) {
	s = &sim{Rand: rand.New(rand.NewPCG(seed, 0)), tracing: tracing}
	defer func() {
		switch fault := recover().(type) {
		case nil:
		case broken:
			s.violation = string(fault)
		default:
			s.violation = fmt.Sprint("nothing panics (", fault, ")")
			s.say("%s", debug.Stack())
		}
	}()
	begin(s)
	for len(s.agenda) > 0 && s.finish == nil && s.agenda[0].at <= s.horizon {
		next := heap.Pop(&s.agenda).(happening)
		s.now = next.at
		next.do()
	}
	judgeEnd(s)
	return s
}

func (s *sim) require(ok bool, rule string) {
	if !ok {
		panic(broken(rule))
	}
}

// say adds a line to the transcript. Callers on hot paths look at tracing first.
func (s *sim) say(format string, args ...any) {
	if s.tracing {
		s.lines = append(s.lines, fmt.Sprintf("%-12s ", s.now)+fmt.Sprintf(format, args...))
	}
}

func (s *sim) transcript(lines int) string {
	return strings.Join(append([]string{s.description()}, s.lines[max(0, len(s.lines)-lines):]...), "\n")
}

// oneIn is true once in n times.
func (s *sim) oneIn(n int) bool { return s.IntN(n) == 0 }

func pick[T any](s *sim, choices ...T) T { return choices[s.IntN(len(choices))] }

// upTo returns a duration of at most longest. Short ones are as likely as long ones, so that things collide.
func (s *sim) upTo(longest time.Duration) time.Duration {
	return 1 + time.Duration(s.Int64N(int64(longest>>s.IntN(8))+1))
}

func (s *sim) after(delay time.Duration, do func()) {
	s.serial++
	heap.Push(&s.agenda, happening{s.now + delay, s.serial, do})
}

type happening struct {
	at     time.Duration
	serial int
	do     func()
}

type agenda []happening

func (a agenda) Len() int      { return len(a) }
func (a agenda) Swap(i, j int) { a[i], a[j] = a[j], a[i] }
func (a agenda) Less(i, j int) bool {
	return a[i].at < a[j].at || a[i].at == a[j].at && a[i].serial < a[j].serial
}
func (a *agenda) Push(h any) { *a = append(*a, h.(happening)) }
func (a *agenda) Pop() any {
	h := (*a)[len(*a)-1]
	*a = (*a)[:len(*a)-1]
	return h
}
