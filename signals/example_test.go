package signals_test

import (
	"fmt"
	"syscall"

	"github.com/candor-init/candor/signals"
)

func ExampleParse() {
	for _, text := range []string{"TERM", "sigint", "3", "RTMIN+3", "TREM"} {
		if sig, err := signals.Parse(text); err != nil {
			fmt.Println(err)
		} else {
			fmt.Println(int(sig), signals.Name(sig))
		}
	}
	// Output:
	// 15 TERM
	// 2 INT
	// 3 QUIT
	// 37 RTMIN+3
	// "TREM" is not a signal; write it like TERM, SIGTERM or 15
}

// Receive takes over the whole process's signals, so this is a whole main function.
func ExampleReceive() {
	for sig := range signals.Receive() {
		fmt.Println("received SIG" + signals.Name(sig))
		if sig == syscall.SIGTERM {
			return
		}
	}
}
