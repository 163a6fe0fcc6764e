package record

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/candor-init/candor/internal/linux"
	"github.com/candor-init/candor/internal/model"
	"github.com/candor-init/candor/supervisor/internal/memory"
)

const (
	stateFile   = "state.json"
	maxFileSize = 16 << 20
	maxSetAside = 10
	reserveFile = stateFile + ".reserve"
	reserveGain = 24 << 10 // what a few more endings add to the state
	// private is the mode of every file, since the state quotes the server's output.
	private = 0o600
)

var errUnreadable = errors.New("is not readable as candor's state")

// Store is a state directory that this process has locked for life. Any call may hang with its volume.
type Store struct{ dir *os.File }

// OpenStore locks dir, creating it if need be, and loads its state. With an error, the
// directory must be left alone. A warning tells of a damaged file that was set aside.
// If another candor has the lock, it calls inUse, and waits for as long as that one lives.
func OpenStore(dir string, inUse func()) (store *Store, state *model.History, warning string, err error) {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return nil, nil, "", err
	}
	handle, err := os.Open(dir)
	if err != nil {
		return nil, nil, "", err
	}
	lock(handle, inUse)
	makePrivate(dir)
	state, err = load(dir)
	if errors.Is(err, errUnreadable) {
		aside, asideErr := setAside(filepath.Join(dir, stateFile))
		state, warning, err = model.NewHistory(), fmt.Sprintf("%v; it was moved to %s, and the totals start again from 0", err, aside), asideErr
	}
	if err != nil {
		return nil, nil, "", errors.Join(err, handle.Close())
	}
	return &Store{handle}, state, warning, nil
}

// lock goes without where the file system has no locks.
func lock(dir *os.File, inUse func()) {
	// A reader holds the lock for an instant, to see whether it is free.
	for range 50 {
		if !errors.Is(unix.Flock(int(dir.Fd()), unix.LOCK_EX|unix.LOCK_NB), unix.EWOULDBLOCK) {
			return
		}
		time.Sleep(10 * time.Millisecond)
	}
	inUse()
	for errors.Is(unix.Flock(int(dir.Fd()), unix.LOCK_EX), unix.EINTR) {
	}
}

// makePrivate is for the files of an earlier release, and for those that the kubelet has opened to a pod's fsGroup.
// It does not wait for the next save, which a full disk may refuse. The directory is often a mount, and is left as it is.
func makePrivate(dir string) {
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if name := entry.Name(); entry.Type().IsRegular() && (strings.HasPrefix(name, stateFile) || name == memoryFile) {
			_ = os.Chmod(filepath.Join(dir, name), private) // Another user's state file is replaced by the first save.
		}
	}
}

func setAside(path string) (string, error) {
	for n := 1; n <= maxSetAside; n++ {
		aside := fmt.Sprintf("%s.unreadable-%d", path, n)
		if _, err := os.Lstat(aside); err != nil {
			return aside, os.Rename(path, aside)
		}
	}
	return "", fmt.Errorf("%s %w, and %d such files are set aside already; delete them", path, errUnreadable, maxSetAside)
}

// ReadHistory loads the state without changing anything. A container that died
// silently appears as the unreported ending that the next start will record.
func ReadHistory(dir string) (*model.History, error) {
	handle, err := os.Open(dir)
	if err != nil {
		return nil, err
	}
	defer handle.Close()
	abandoned := unix.Flock(int(handle.Fd()), unix.LOCK_SH|unix.LOCK_NB) == nil
	state, err := load(dir)
	if err == nil && abandoned {
		state.RecordUnreported(time.Now(), ThisNode())
	}
	return state, err
}

func load(dir string) (*model.History, error) {
	path := filepath.Join(dir, stateFile)
	file, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return model.NewHistory(), nil
	} else if errors.Is(err, fs.ErrPermission) {
		return nil, fmt.Errorf("%w (it quotes the server's log, so only its owner may read it: run as that user, or chown it)", err)
	} else if err != nil {
		return nil, err
	}
	defer file.Close()
	content, err := io.ReadAll(io.LimitReader(file, maxFileSize))
	if err != nil {
		return nil, err
	}
	state, err := decode(content)
	if err != nil {
		return nil, fmt.Errorf("%s %w", path, err)
	}
	if state.Container != nil {
		loadMemory(state.Container, dir)
	}
	return state, nil
}

func decode(content []byte) (*model.History, error) {
	// The format is read alone first, because a newer one may give other keys other types.
	var header struct{ Format int }
	if err := json.Unmarshal(content, &header); err != nil || header.Format < 1 {
		return nil, errUnreadable
	}
	if header.Format > model.HistoryFormat {
		return nil, fmt.Errorf("has format %d, from a newer candor, and is left untouched; upgrade candor or use another directory", header.Format)
	}
	state := model.NewHistory()
	if err := json.Unmarshal(content, state); err != nil || state.Programs == nil {
		return nil, errUnreadable
	}
	return state, nil
}

// Save replaces the state file, so that a kill or power cut leaves the old one or the new one.
func (s *Store) Save(state *model.History) error {
	content, err := json.Marshal(state)
	if err != nil {
		return err
	}
	// The temporary name is fixed, so that kills cannot pile files up.
	path := filepath.Join(s.dir.Name(), stateFile)
	reserve := filepath.Join(s.dir.Name(), reserveFile)
	_ = os.Remove(reserve)
	defer setRoomAside(reserve, len(content)+reserveGain)
	_ = os.Remove(path + ".new")
	file, err := create(path + ".new")
	if err != nil {
		return err
	}
	_, err = file.Write(append(content, '\n'))
	if err := cmp.Or(err, file.Sync(), file.Close()); err != nil {
		return err
	}
	if err := os.Rename(path+".new", path); err != nil {
		return err
	}
	_ = s.dir.Sync() // some file systems cannot; the rename then reaches the disk a little later
	return nil
}

// setRoomAside holds space for the next save: a database that fills the volume is about to have an ending worth recording.
func setRoomAside(path string, size int) {
	if file, err := create(path); err == nil {
		_, _ = file.Write(make([]byte, size)) // whatever fits
		_ = file.Close()
	}
}

func create(path string) (*os.File, error) {
	return os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, private)
}

// ThisNode reads the evidence as it is now.
func ThisNode() model.NodeEvidence {
	return model.NodeEvidence{BootID: strings.TrimSpace(linux.ReadText("/proc/sys/kernel/random/boot_id")), OOMKills: memory.NodeOOMKills()}
}
