//go:build k8s

package kubenode

import (
	"context"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"syscall"
	"time"
)

const emulation = "tcg,tb-size=1024"

// countedClock makes each instruction two nanoseconds of the guest's time, however long the host takes over it.
// On the host's clock, a guest with a quarter of a core spends all of it on the kubelet's periodic work.
const countedClock = "shift=1,sleep=on"

// These make an emulated pod nearly three times as cheap. Coarse timers keep Go programs from
// waking every 20 µs, and with fixed addresses QEMU translates each program only once.
const kernelTuning = "highres=off nohz=off preempt=none rcupdate.rcu_normal=1 norandmaps transparent_hugepage=never " +
	"mitigations=off init_on_alloc=0 cryptomgr.notests noautogroup"

// A busy host pauses the guest at any moment, which the kernel must not take for broken hardware.
const kernelPatience = "nowatchdog no_timer_check tsc=reliable"

// command runs the kernel in a guest with no network card, with the console as its output.
func (d *Disk) command(ctx context.Context, accelerator, kernelArguments string, more ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, d.qemu, append([]string{
		"-accel", accelerator, "-m", "3G", "-nodefaults", "-nic", "none", "-display", "none", "-no-reboot",
		"-serial", "stdio", "-kernel", d.kernel, "-initrd", d.initrd,
		"-append", strings.Join([]string{"console=ttyS0 loglevel=3 panic=-1", kernelTuning, kernelPatience, kernelArguments}, " "),
	}, more...)...)
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL} // go test's time-out runs no clean-up
	return cmd
}

// chooseAccelerator takes KVM only if it boots this kernel. Sandboxes often have a /dev/kvm that cannot.
func (d *Disk) chooseAccelerator() string {
	cpu, _ := os.ReadFile("/proc/cpuinfo")
	if !regexp.MustCompile(`\b(vmx|svm)\b`).Match(cpu) {
		return emulation
	}
	ctx, cancel := context.WithTimeout(context.Background(), 10*time.Second)
	defer cancel()
	console, _ := d.command(ctx, "kvm", "rdinit=/bin/echo -- reached user space").Output()
	if strings.Contains(string(console), "reached user space") {
		return "kvm"
	}
	return emulation
}
