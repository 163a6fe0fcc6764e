package metrics_test

import (
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"

	"github.com/candor-init/candor/metrics"
	"github.com/candor-init/candor/supervisor"
)

// A supervisor takes over the process's signals and children, so this is a whole main function.
func ExampleHandler() {
	config, err := supervisor.Configure([]string{"--state-dir", "/var/lib/candor", "--", "postgres"}, os.Environ())
	if err != nil {
		log.Fatal(err)
	}
	s := supervisor.New(config)
	routes := http.NewServeMux()
	routes.Handle("/metrics", metrics.Handler(s.Feed()))
	go func() { log.Print(http.ListenAndServe("127.0.0.1:8080", routes)) }()
	os.Exit(s.Run())
}

// A scrape works even before the supervisor's Run has started anything.
func ExampleHandler_scrape() {
	config, err := supervisor.Configure([]string{"--", "postgres"}, nil)
	if err != nil {
		log.Fatal(err)
	}
	server := httptest.NewServer(metrics.Handler(supervisor.New(config).Feed()))
	defer server.Close()

	reply, err := http.Get(server.URL)
	if err != nil {
		log.Fatal(err)
	}
	defer reply.Body.Close()
	page, err := io.ReadAll(reply.Body)
	if err != nil {
		log.Fatal(err)
	}
	for line := range strings.Lines(string(page)) {
		if strings.Contains(line, "candor_program_ready") {
			fmt.Print(line)
		}
	}
	// Output:
	// # HELP candor_program_ready Whether the program is ready.
	// # TYPE candor_program_ready gauge
	// candor_program_ready{program="postgres"} 0
}
