package probes_test

import (
	"context"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"time"

	"github.com/candor-init/candor/probes"
	"github.com/candor-init/candor/supervisor"
)

// A database check tells a server that is alive but cannot work yet from one that gives no answer. It needs no supervisor.
func ExampleCheck_Run() {
	// A stand-in for a Redis that is still reading its data.
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		log.Fatal(err)
	}
	defer listener.Close()
	go func() {
		if conn, err := listener.Accept(); err == nil {
			defer conn.Close()
			fmt.Fprint(conn, "-LOADING\r\n")
			_, _ = io.Copy(io.Discard, conn)
		}
	}()

	check, err := probes.Parse("redis://" + listener.Addr().String())
	if err != nil {
		log.Fatal(err)
	}
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	result := check.Run(ctx)
	fmt.Println(result.State)
	fmt.Println(result.Detail)
	// Output:
	// not serving
	// LOADING: reading its data into memory
}

// A spec gets its protocol's usual port, and a check's name has no user or password in it.
func ExampleParse() {
	check, err := probes.Parse("redis://probe:hunter2@127.0.0.1")
	fmt.Println(check, err)
	// Output: redis://127.0.0.1:6379 <nil>
}

// A supervisor takes over the process's signals and children, so this is a whole main function.
func ExampleHandler() {
	config, err := supervisor.Configure([]string{"--ready", "redis://127.0.0.1", "--", "redis-server"}, os.Environ())
	if err != nil {
		log.Fatal(err)
	}
	s := supervisor.New(config)
	routes := http.NewServeMux()
	routes.Handle("/db/", http.StripPrefix("/db", probes.Handler(s.Feed()))) // /db/readyz and so on
	go func() { log.Print(http.ListenAndServe("127.0.0.1:8080", routes)) }()
	os.Exit(s.Run())
}

// The routes answer even before the supervisor's Run has started anything: the database is live, but not ready.
func ExampleHandler_beforeRun() {
	config, err := supervisor.Configure([]string{"--ready", "redis://127.0.0.1", "--", "redis-server"}, nil)
	if err != nil {
		log.Fatal(err)
	}
	server := httptest.NewServer(probes.Handler(supervisor.New(config).Feed()))
	defer server.Close()

	for _, route := range []string{"/livez", "/readyz"} {
		reply, err := http.Get(server.URL + route)
		if err != nil {
			log.Fatal(err)
		}
		reply.Body.Close()
		fmt.Println(route, reply.Status)
	}
	// Output:
	// /livez 200 OK
	// /readyz 503 Service Unavailable
}
