package datadir

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/candor-init/candor/internal/database"
	"github.com/candor-init/candor/internal/linux"
	"github.com/candor-init/candor/internal/model"
)

// ServerDir finds and watches the data directory that one server process uses, with no need for --data-dir. Each server process gets a new
// ServerDir, because a manager such as Patroni may empty the directory on purpose between one server and the next.
type ServerDir struct {
	DB        *database.Database
	Server    model.Process
	StartedAt time.Time // when the server started
	Data      model.DataGuard

	mutex sync.Mutex
	guard *Guard // nil until the directory is known
}

// Dir returns the directory, or "" if /proc does not show it yet.
func (o *ServerDir) Dir() string {
	o.mutex.Lock()
	defer o.mutex.Unlock()
	if o.guard == nil {
		dir := locate(o.DB, o.Server, o.StartedAt)
		if dir == "" {
			return ""
		}
		o.guard = &Guard{cfg: o.Data, dir: dir, dataMarker: cmp.Or(o.DB.DataMarker, o.DB.OpenFile), baseline: baseline{hadData: true}}
	}
	return o.guard.dir
}

// Inspect checks the directory once. It reports NotServing if the directory was deleted, replaced, emptied or made read-only.
func (o *ServerDir) Inspect() model.CheckResult {
	o.mutex.Lock()
	defer o.mutex.Unlock()
	if o.guard == nil {
		return model.CheckResult{State: model.Serving}
	}
	result, _ := o.guard.Inspect(true)
	if result.State == model.Serving || o.DB.DataMarker != "" || o.guard.baseline.writable && isReadOnly(o.guard.dir) {
		return result
	}
	// The guard saw a loss, but this database has no fixed entry like PG_VERSION, so the guard went by a file that the server keeps open.
	// It is no loss if the server closed or replaced that file on purpose, as Redis does when it turns off or rewrites its append-only file.
	const allDescriptors = 1 << 20 // A file that was opened again may have any descriptor.
	open := slices.DeleteFunc(linux.ReadProcessFiles(o.Server.PID, allDescriptors).OpenFiles, func(file string) bool {
		matches, _ := filepath.Match(filepath.Base(o.DB.OpenFile), filepath.Base(strings.TrimSuffix(file, linux.DeletedSuffix)))
		return !matches
	})
	isInPlace := func(file string) bool {
		return strings.HasPrefix(file, o.guard.dir+"/") && !strings.HasSuffix(file, linux.DeletedSuffix)
	}
	if len(open) == 0 || slices.ContainsFunc(open, isInPlace) && o.guard.contents() == holdsData {
		o.guard = nil // The directory will be located afresh.
		return model.CheckResult{State: model.Serving}
	}
	return result
}
