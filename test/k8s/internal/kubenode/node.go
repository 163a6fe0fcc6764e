//go:build k8s

// Package kubenode boots a throw-away Kubernetes node, with a real kubelet,
// containerd and runc, in a QEMU guest that has no network card. The node stands alone, or is a whole cluster.
package kubenode

import (
	"fmt"
	"net/rpc"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// KubernetesVersion is the release that is fetched when no path is given.
const KubernetesVersion = "1.34"

const (
	// patience bounds each wait. Only a failing test uses it up.
	patience = 4 * time.Minute
	// hostPatience bounds one call to the guest, by the clock of a host that may be busy.
	hostPatience = 15 * time.Minute
	// pollInterval is long because each look costs the emulated guest some of its CPU.
	pollInterval = time.Second
)

// Config is what differs between nodes.
type Config struct {
	CgroupV1 bool
	CPUs     int      // one if unset, which emulates best
	Kubelet  []string // more lines of KubeletConfiguration
	// OwnClock has an emulated guest's time follow its work, so that a busy host slows it down and fails nothing.
	// It suits one CPU, and no test that measures by the host's clock.
	OwnClock bool
	// UsualBackOff keeps the kubelet's back-off of 10 s and doubling. Otherwise it is 1 s, or it would be most of the run.
	UsualBackOff bool
}

// Node is a running guest. Its methods may be called from several tests at once.
type Node struct {
	agent *rpc.Client

	statusLock sync.Mutex
	statusTime time.Time
	statuses   map[string]PodStatus
}

// Reply is an exit code with the output, or an HTTP status code with the body.
type Reply struct {
	Code int
	Text string
}

// Boot starts a node that lasts as long as the test owner. Failures go to t.
func (d *Disk) Boot(t, owner testing.TB, config Config) *Node {
	return d.boot(t, owner, config, func(*Node) string { return "" })
}

// boot calls beforeKubelet once the guest is up, and gives the kubelet the flags that it returns.
func (d *Disk) boot(t, owner testing.TB, config Config, beforeKubelet func(*Node) string) *Node {
	began := time.Now()
	node := &Node{agent: d.startGuest(t, owner, config)}
	owner.Cleanup(func() {
		uptime, _ := node.call("Read", "/proc/uptime")
		owner.Logf("seconds up and idle, by the guest's clock: %s", strings.TrimSpace(uptime.Text))
		if owner.Failed() {
			tail, _ := node.call("Run", []string{"sh", "-c", "tail -n 5 /var/log/*.log; dmesg | grep 'Killed process'"})
			owner.Log(tail.Text)
		}
	})
	if !config.UsualBackOff {
		config.Kubelet = append([]string{"crashLoopBackOff: {maxContainerRestartPeriod: 1s}"}, config.Kubelet...)
	}
	// Without the TTL, garbage collection can take a container, and so lastState, just as its successor is made.
	node.Shell(t, `printf '%s\n' "$@" >>/etc/kubelet.yaml
		sh -e /load-images
		kubelet --config /etc/kubelet.yaml --node-ip 192.0.2.1 --housekeeping-interval 1m `+beforeKubelet(node)+` \
			--minimum-container-ttl-duration 1h >/var/log/kubelet.log 2>&1 &`, config.Kubelet...)
	node.Await(t, "the kubelet to answer", func() error {
		_, err := node.Get(podsURL)
		return err
	})
	owner.Logf("booted in %s with -accel %s", time.Since(began).Round(time.Second), d.accelerator)
	return node
}

func (d *Disk) startGuest(t, owner testing.TB, config Config) *rpc.Client {
	pair, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM|syscall.SOCK_CLOEXEC|syscall.SOCK_NONBLOCK, 0)
	require.NoError(t, err)
	ours, theirs := os.NewFile(uintptr(pair[0]), "agent"), os.NewFile(uintptr(pair[1]), "guest")
	owner.Cleanup(func() { ours.Close() })
	console, err := os.Create(filepath.Join(owner.TempDir(), "console"))
	require.NoError(t, err)
	defer console.Close()

	cgroup := "cgroup=v2"
	if config.CgroupV1 {
		cgroup = "cgroup=v1"
	}
	qemu := d.command(owner.Context(), d.accelerator, cgroup, "-smp", strconv.Itoa(max(1, config.CPUs)),
		"-drive", "file="+d.root+",format=raw,if=virtio,cache=unsafe,snapshot=on",
		"-chardev", "socket,id=agent,fd=3", "-device", "virtio-serial", "-device", "virtserialport,chardev=agent")
	if config.OwnClock && d.accelerator == emulation {
		qemu.Args = append(qemu.Args, "-icount", countedClock)
	}
	qemu.Cancel = nil // the clean-ups still need the guest
	qemu.Stdout, qemu.Stderr, qemu.ExtraFiles = console, console, []*os.File{theirs}
	err = qemu.Start()
	theirs.Close()
	require.NoError(t, err)
	owner.Cleanup(func() {
		_ = qemu.Process.Kill()
		_ = qemu.Wait()
		owner.Logf("the guest used %s of CPU", (qemu.ProcessState.UserTime() + qemu.ProcessState.SystemTime()).Round(time.Second))
		if owner.Failed() {
			text, _ := os.ReadFile(console.Name())
			owner.Logf("console:\n%s", text[max(0, len(text)-4096):])
		}
	})

	require.NoError(t, ours.SetReadDeadline(time.Now().Add(hostPatience)))
	_, err = ours.Read(make([]byte, 1))
	require.NoError(t, err, "the guest did not boot; its console follows")
	require.NoError(t, ours.SetReadDeadline(time.Time{}))
	return rpc.NewClient(ours)
}

func (n *Node) call(method string, argument any) (Reply, error) {
	var reply Reply
	select {
	case call := <-n.agent.Go("Agent."+method, argument, &reply, nil).Done:
		return reply, call.Error
	case <-time.After(hostPatience):
		return Reply{}, fmt.Errorf("the guest did not answer %s within %s", method, hostPatience)
	}
}

// Get fetches a URL from the node.
func (n *Node) Get(url string) (Reply, error) { return n.call("Get", url) }

// Run runs a command on the node, whatever its exit code.
func (n *Node) Run(t testing.TB, command ...string) Reply {
	t.Helper()
	reply, err := n.call("Run", command)
	require.NoError(t, err, "%q", command)
	return reply
}

// Shell runs a script that has to succeed, and returns its output.
func (n *Node) Shell(t testing.TB, script string, arguments ...string) string {
	t.Helper()
	reply := n.Run(t, append([]string{"sh", "-ec", script, "sh"}, arguments...)...)
	require.Zero(t, reply.Code, "%s\n%s", script, reply.Text)
	return strings.TrimSpace(reply.Text)
}

// Read returns the text of the node's files that match a glob, which may be none.
func (n *Node) Read(t testing.TB, glob string) string {
	t.Helper()
	reply, err := n.call("Read", glob)
	require.NoError(t, err)
	return reply.Text
}

// Write replaces a file on the node.
func (n *Node) Write(t testing.TB, path, text string) {
	t.Helper()
	_, err := n.call("Write", struct{ Path, Text string }{path, text})
	require.NoError(t, err)
}

// Await returns once check has no objection, and fails with the last one if that takes too long.
func Await(t testing.TB, what string, check func() error) {
	t.Helper()
	await(t, what, check, func() { time.Sleep(pollInterval) })
}

// Await is the same by the guest's clock.
func (n *Node) Await(t testing.TB, what string, check func() error) {
	t.Helper()
	await(t, what, check, func() {
		_, err := n.call("Tick", pollInterval)
		require.NoError(t, err)
	})
}

func await(t testing.TB, what string, check func() error, pause func()) {
	t.Helper()
	for waited := time.Duration(0); ; waited += pollInterval {
		err := check()
		if err == nil {
			return
		}
		if waited >= patience {
			t.Fatalf("waited %s for %s: %v", patience, what, err)
		}
		pause()
	}
}
