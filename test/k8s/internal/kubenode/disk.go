//go:build k8s

package kubenode

import (
	"embed"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/candor-init/candor/test/testkit/need"
)

//go:embed root
var rootFiles embed.FS

// Disk is what a node boots from. Nodes never change it, so it serves any number.
type Disk struct {
	qemu, kernel, initrd, root string
	accelerator                string
}

// NewDisk builds a disk that holds the given images.
func NewDisk(t testing.TB, images ...Image) *Disk { return newDisk(t, Busybox(t), images) }

func newDisk(t testing.TB, root Tree, images []Image) *Disk {
	if runtime.GOARCH != "amd64" {
		need.Skip(t, "an amd64 host, whose programs the guest runs")
	}
	disk := &Disk{qemu: need.Program(t, "qemu-system-x86_64", "qemu-system-x86")}
	kernel := kernelPackage(t)
	disk.kernel = only(t, kernel+"/boot/vmlinuz-*")
	disk.initrd = buildInitrd(t, kernel)
	disk.root = buildRoot(t, root, images)
	disk.accelerator = disk.chooseAccelerator()
	return disk
}

func buildInitrd(t testing.TB, kernel string) string {
	tree, script := Busybox(t), "#!/bin/sh\n"
	commands := Output(t, exec.Command(need.Program(t, "modprobe", "kmod"), "-d", kernel, "-S", filepath.Base(only(t, kernel+"/lib/modules/*")),
		"--show-depends", "-a", "virtio_pci", "virtio_blk", "virtio_console", "overlay", "veth", "dummy", "loop"))
	for line := range strings.Lines(commands) {
		words := strings.Fields(line)
		if load := "insmod /" + filepath.Base(words[1]) + "\n"; words[0] == "insmod" && !strings.Contains(script, load) {
			tree.Copy(filepath.Base(words[1]), words[1])
			script += load
		}
	}
	tree.Write("/init", script+"mount -t devtmpfs dev /dev\nmkdir /new\nmount -t ext4 -o noinit_itable /dev/vda /new\nexec switch_root /new /init\n")
	pack := exec.Command("sh", "-c", `find . | "$0" --quiet -o -H newc`, need.Program(t, "cpio", "cpio"))
	pack.Dir = tree.dir
	path := filepath.Join(t.TempDir(), "initrd")
	require.NoError(t, os.WriteFile(path, []byte(Output(t, pack)), 0o644))
	return path
}

func buildRoot(t testing.TB, tree Tree, images []Image) string {
	files, err := fs.Sub(rootFiles, "root")
	require.NoError(t, err)
	require.NoError(t, os.CopyFS(tree.dir, files))
	require.NoError(t, os.Chmod(tree.place("/init"), 0o755))
	tree.Write("/etc/hosts", "127.0.0.1 localhost node\n")
	tree.Write("/etc/machine-id", strings.Repeat("1", 32)+"\n")
	tree.Write("/etc/resolv.conf", "")

	for _, name := range []string{"containerd", "containerd-shim-runc-v2", "ctr"} {
		tree.Program("/usr/bin/"+name, need.Program(t, name, "containerd"))
	}
	for _, name := range []string{"ptp", "host-local", "loopback"} {
		tree.Program("/opt/cni/bin/"+name, need.Program(t, name, "containernetworking-plugins", "/usr/lib/cni"))
	}
	tree.Program("/usr/bin/runc", need.Program(t, "runc", "runc"))
	tree.Program("/usr/bin/mount", need.Program(t, "mount", "mount"))
	tree.Program("/usr/bin/kubelet", CondaProgram(t, "kubelet", "kubernetes-node="+KubernetesVersion))
	tree.Program("/usr/bin/agent", Build(t, "github.com/candor-init/candor/test/k8s/internal/kubenode/agent"))

	pause := Image{Name: "pause:dev", Layers: []Tree{Busybox(t)}, Cmd: []string{"/bin/sleep", "inf"}}
	addImages(t, tree, append(images, pause))
	path := filepath.Join(t.TempDir(), "disk")
	Output(t, exec.Command(need.Program(t, "mkfs.ext4", "e2fsprogs"), "-q", "-O", "^has_journal,^metadata_csum", "-d", tree.dir, path, "4G"))
	return path
}
