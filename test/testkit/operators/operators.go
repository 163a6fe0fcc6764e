// Package operators describes stand-ins for the images that four database operators run. Each has the real
// image's user, PATH and entry point, and scripts that start and stop its processes in the same way.
// Where the real image has a server, the scripts run /usr/bin/standin, which is built from ./standin.
package operators

import (
	"path/filepath"
	"runtime"
)

// Standin is the package of the stand-in server.
const Standin = "github.com/candor-init/candor/test/testkit/operators/standin"

// Image is a stand-in, less what all of them share: busybox in /bin, /usr/bin/bash and the stand-in server.
type Image struct {
	Name       string // also that of its Dockerfile in examples/recipes
	UID        string
	Path       string
	Entrypoint []string
	Cmd        []string
}

// The real images have a merged /usr, and these do not, so /bin is added to the PATH that lacks it.
const usualPath = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

// Images lists the stand-ins.
var Images = []Image{
	{Name: "scylladb", UID: "999", Path: "/opt/scylladb/python3/bin:/usr/bin:/usr/sbin:/bin", Entrypoint: []string{"/docker-entrypoint.py"}},
	{Name: "strimzi", UID: "1001", Path: usualPath},
	{Name: "k8ssandra", UID: "999", Path: "/opt/cassandra/bin:" + usualPath, Entrypoint: []string{"/tini", "-g", "--", "/docker-entrypoint.sh"}, Cmd: []string{"mgmtapi"}},
	{Name: "foundationdb", UID: "4059", Path: usualPath, Entrypoint: []string{"/usr/bin/fdb-kubernetes-monitor"}},
}

// Files returns the directory that holds the image's own files.
func (i Image) Files() string {
	_, here, _, _ := runtime.Caller(0)
	return filepath.Join(filepath.Dir(here), "testdata", i.Name)
}
