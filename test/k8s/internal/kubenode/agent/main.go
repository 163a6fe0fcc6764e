//go:build k8s

// Command agent runs on the guest node and serves the tests over a serial port,
// since the guest has no network card.
package main

import (
	"errors"
	"io"
	"log"
	"net"
	"net/http"
	"net/rpc"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"
)

// Reply has the same fields as kubenode.Reply.
type Reply struct {
	Code int
	Text string
}

// Agent holds the calls. Only Run starts a process, which is dear under emulation.
type Agent struct {
	client      http.Client
	connections sync.Map // each net.Conn that Dial has made, by its number
	lastNumber  atomic.Int64
}

// Run runs a command, and replies with its exit code and output.
func (*Agent) Run(command []string, reply *Reply) error {
	cmd := exec.Command(command[0], command[1:]...)
	output, err := cmd.CombinedOutput()
	if exit := new(exec.ExitError); err != nil && !errors.As(err, &exit) {
		return err
	}
	*reply = Reply{cmd.ProcessState.ExitCode(), string(output)}
	return nil
}

// Get replies with a URL's status code and body.
func (a *Agent) Get(url string, reply *Reply) error {
	response, err := a.client.Get(url)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	*reply = Reply{response.StatusCode, string(body)}
	return err
}

// Read replies with the text of the files that match a glob.
func (*Agent) Read(glob string, reply *Reply) error {
	paths, err := filepath.Glob(glob)
	for _, path := range paths {
		text, _ := os.ReadFile(path) // the kubelet may just have removed an old log
		reply.Text += string(text)
	}
	return err
}

// Write replaces a file in one step. The kubelet ignores the hidden draft.
func (*Agent) Write(file struct{ Path, Text string }, _ *Reply) error {
	draft := filepath.Join(filepath.Dir(file.Path), "."+filepath.Base(file.Path))
	if err := os.WriteFile(draft, []byte(file.Text), 0o644); err != nil {
		return err
	}
	return os.Rename(draft, file.Path)
}

// Serve answers GET requests from a map of paths to bodies, for as long as the guest runs.
func (*Agent) Serve(site struct {
	Address, ContentType string
	Files                map[string]string
}, _ *Reply) error {
	listener, err := net.Listen("tcp", site.Address)
	if err != nil {
		return err
	}
	go http.Serve(listener, http.HandlerFunc(func(response http.ResponseWriter, request *http.Request) { //nolint:errcheck // It never returns.
		body, found := site.Files[request.URL.Path]
		response.Header().Set("Content-Type", site.ContentType)
		if !found {
			response.WriteHeader(http.StatusNotFound)
		}
		_, _ = io.WriteString(response, body)
	}))
	return nil
}

// Tick returns when the guest's clock next passes a multiple of the interval, so all who wait wake together.
func (*Agent) Tick(interval time.Duration, _ *Reply) error { //nolint:unparam // net/rpc demands the error.
	time.Sleep(interval - time.Duration(time.Now().UnixNano())%interval)
	return nil
}

func main() {
	ports, _ := filepath.Glob("/dev/vport*")
	if len(ports) != 1 {
		log.Fatalf("want one virtio serial port, found %q", ports)
	}
	port, err := os.OpenFile(ports[0], os.O_RDWR, 0)
	if err != nil {
		log.Fatal(err)
	}
	client := http.Client{Timeout: time.Minute, Transport: &http.Transport{DisableKeepAlives: true}}
	if err := rpc.Register(&Agent{client: client}); err != nil {
		log.Fatal(err)
	}
	// The host holds its calls until this byte, so none is sent to a closed port.
	if _, err := port.WriteString("\n"); err != nil {
		log.Fatal(err)
	}
	rpc.ServeConn(port)
}
