// Command standin stands in for a server in an operator's image:
//
//	standin -name NAME [-http PORT]... [-cql PORT] [-term-code N]
//
// It prints "NAME: serving as PID" once its ports are open. Every HTTP path answers 200, until /sicken has been asked.
package main

import (
	"flag"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"os/signal"
	"sync/atomic"
	"syscall"
)

func main() {
	terms := make(chan os.Signal, 1)
	signal.Notify(terms, syscall.SIGTERM)
	name := flag.String("name", "", "what to call it in its output")
	termCode := flag.Int("term-code", 0, "the exit code after TERM; a JVM's is 143")
	flag.Func("http", "answer HTTP on this port", listen(serveHTTP))
	flag.Func("cql", "answer CQL's OPTIONS on this port", listen(serveCQL))
	flag.Parse()

	fmt.Printf("%s: serving as %d\n", *name, os.Getpid())
	<-terms
	fmt.Printf("%s: flushed\n", *name)
	os.Exit(*termCode)
}

// listen uses every address, since a kubelet probes the pod's. It is run only in a network namespace of its own.
func listen(serve func(net.Listener) error) func(port string) error {
	return func(port string) error {
		listener, err := net.Listen("tcp", ":"+port)
		if err == nil {
			go func() { log.Fatal(serve(listener)) }()
		}
		return err
	}
}

func serveHTTP(listener net.Listener) error {
	var sick atomic.Bool
	return http.Serve(listener, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/sicken" {
			sick.Store(true)
		} else if sick.Load() {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
	}))
}

func serveCQL(listener net.Listener) error {
	const supportsNothing = "\x84\x00\x00\x01\x06\x00\x00\x00\x02\x00\x00"
	for {
		conn, err := listener.Accept()
		if err != nil {
			return err
		}
		if _, err := io.ReadFull(conn, make([]byte, 9)); err == nil {
			_, _ = io.WriteString(conn, supportsNothing)
		}
		_ = conn.Close()
	}
}
