package exitcode_test

import (
	"fmt"
	"log"
	"syscall"
	"time"

	"github.com/candor-init/candor/exitcode"
)

func ExamplePolicy_Decide() {
	ending := exitcode.Policy{}.Decide(exitcode.Facts{
		Program: "postgres", Status: exitcode.Status{Signal: syscall.SIGKILL}, Uptime: 192 * time.Minute,
		OOMKilled: true, MemoryKnown: true, MemoryLimit: 2 << 30, MemoryPeak: 2 << 30,
	})
	fmt.Println(ending.Message)
	// Output: candor: oom: postgres was killed by the kernel after 3h12m, out of memory (limit 2.0 GiB, peak 2.0 GiB). Exit code 137.
}

// The same exit status is a success after a stop request, and a failure without one.
func ExamplePolicy_Decide_stop() {
	facts := exitcode.Facts{Program: "kafka", Status: exitcode.Status{Code: 143}, Uptime: time.Hour}
	ending := exitcode.Policy{}.Decide(facts)
	fmt.Println(ending.Reason, ending.Code, ending.Reason.Failure())

	facts.Trigger, facts.StopSignals = exitcode.Stopped, []syscall.Signal{syscall.SIGTERM}
	ending = exitcode.Policy{}.Decide(facts)
	fmt.Println(ending.Reason, ending.Code, ending.Reason.Failure())
	// Output:
	// failed 143 true
	// stopped 0 false
}

// A Map replaces exit codes, and a List selects endings, as --exit-map and --restart-on do.
func ExampleParseMap() {
	codes, err := exitcode.ParseMap("SEGV=42")
	if err != nil {
		log.Fatal(err)
	}
	restartOn, err := exitcode.ParseList("signaled,1-5")
	if err != nil {
		log.Fatal(err)
	}
	ending := exitcode.Policy{Map: codes}.Decide(exitcode.Facts{Program: "redis", Status: exitcode.Status{Signal: syscall.SIGSEGV}})
	fmt.Println(ending.Code, restartOn.Matches(ending))
	// Output: 42 true
}
