//go:build k8s

// Command db stands in for a database, and fails in whichever way it is told to
// on port 8080. Like a JVM, it answers TERM by cleaning up and exiting 143.
package main

import (
	"flag"
	"fmt"
	"log"
	"net"
	"net/http"
	"os"
	"os/signal"
	"strconv"
	"sync/atomic"
	"syscall"
	"time"
)

var (
	crashUntil  = flag.String("crash-until", "", "exit 3 at start-up unless this `file` exists")
	silentUntil = flag.String("silent-until", "", "never listen unless this `file` exists at start-up")
	dataFile    = flag.String("data", "", "write this `file` at start-up")
	ignoreStop  = flag.Bool("ignore-stop", false, "only log TERM and INT")
)

func main() {
	log.SetFlags(0)
	log.SetPrefix("db: ")
	flag.Parse()
	switch flag.Arg(0) {
	case "hog":
		hog()
	case "leak":
		leak(fast, 100)
	case "bomb":
		bomb()
	}

	signals := make(chan os.Signal, 8)
	signal.Notify(signals, syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP)
	if missing(*crashUntil) {
		log.Print("cannot start")
		os.Exit(3)
	}
	if *dataFile != "" {
		check(os.WriteFile(*dataFile, []byte("rows\n"), 0o644))
	}
	if missing(*silentUntil) {
		log.Print("stuck")
	} else {
		serve()
	}

	began := time.Now()
	for received := range signals {
		log.Printf("got signal %d at %.1f s", received, time.Since(began).Seconds())
		if received != syscall.SIGHUP && !*ignoreStop {
			log.Print("flushed")
			os.Exit(128 + int(received.(syscall.Signal)))
		}
	}
}

func serve() {
	var sick atomic.Bool
	http.HandleFunc("/health", func(w http.ResponseWriter, _ *http.Request) {
		if sick.Load() {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
	})
	order("/sicken", func() { sick.Store(true) })
	order("/hog", hog)
	order("/hog-in-worker", func() { runWorker("hog") })
	order("/leak-slowly", func() { leak(slowly, 100) })
	order("/leak-to-93", func() { leak(slowly, 93) })
	order("/leak-fast", func() { leak(fast, 100) })
	order("/leak-fast-in-worker", func() { runWorker("leak") })
	order("/press", press)
	order("/bomb", func() { reserveThreads(); runWorker("bomb") })
	for _, code := range []int{0, 3} {
		order("/exit/"+strconv.Itoa(code), func() { os.Exit(code) })
	}
	listener, err := net.Listen("tcp", ":8080")
	check(err)
	log.Print("serving")
	go func() { check(http.Serve(listener, nil)) }()
}

// order answers in full before it acts, since the action may be fatal.
func order(path string, action func()) {
	http.HandleFunc(path, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Length", "3")
		fmt.Fprintln(w, "ok")
		check(http.NewResponseController(w).Flush())
		go action()
	})
}

func missing(path string) bool {
	_, err := os.Stat(path)
	return path != "" && err != nil
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
