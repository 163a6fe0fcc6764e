package main

import (
	"fmt"
	"log"
	"net"
	"os"
	"os/signal"
	"syscall"
)

// serve stands in for a database. It prints its pid once it listens, and
// crashes on USR1. Like a JVM, it exits 143 on TERM, whoever sent it.
func serve(address string) {
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, syscall.SIGTERM, syscall.SIGUSR1)
	listener, err := net.Listen("tcp", address)
	if err != nil {
		log.Fatal("server: ", err)
	}
	fmt.Println(os.Getpid())
	received := <-signals
	listener.Close()
	if received == syscall.SIGTERM {
		log.Print("server: flushed, shutting down")
		os.Exit(143)
	}
	log.Print("server: assertion failed, aborting")
	// Go's runtime would answer ABRT with a stack trace, so a shell takes it.
	log.Fatal(syscall.Exec("/bin/sh", []string{"sh", "-c", "ulimit -c 0; kill -ABRT $$"}, nil))
}
