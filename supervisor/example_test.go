package supervisor_test

import (
	"errors"
	"fmt"
	"log"
	"os"

	"github.com/candor-init/candor/supervisor"
)

// An entry point of your own can end by becoming candor.
func Example() {
	config, err := supervisor.Configure([]string{"--preset", "postgres", "--", "postgres"}, os.Environ())
	if err != nil {
		log.Fatal(err)
	}
	os.Exit(supervisor.New(config).Run())
}

func ExampleConfigure() {
	_, err := supervisor.Configure([]string{"--", "postgres"}, []string{"CANDOR_RESTART=sometimes"})
	fmt.Println(err)
	// Output: bad restart "sometimes" (CANDOR_RESTART): use one of [never on-failure always]
}

func ExampleConfigure_help() {
	_, err := supervisor.Configure([]string{"--help"}, nil)
	fmt.Println(errors.Is(err, supervisor.ErrHelp))
	// Output: true
}

// A Config that did not come from Configure starts nothing.
func ExampleSupervisor_Ending() {
	s := supervisor.New(supervisor.Config{})
	fmt.Println(s.Run(), s.Ending().Message)
	// Output: 125 candor: spawn-failed: the supervisor was given an empty Config; make one with supervisor.Configure, and check its error
}
