package record

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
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
	// maxSetAside limits how many unreadable state files are kept under other names.
	maxSetAside = 10
	// reserveFile is a filler that each save deletes first, so that there is room for the save even on a full disk.
	reserveFile = stateFile + ".reserve"
	// reserveMargin is how much larger the filler is than the state file: room for a few more endings.
	reserveMargin = 24 << 10
	// privateMode is the mode of every file, since the history of programs' exits quotes the database's log, which may hold users' data.
	privateMode = 0o600
)

var errUnreadable = errors.New("is not readable as candor's state")

// store is a state directory (--state-dir) that this process has locked until it exits. Any call may hang if the volume does.
type store struct{ dir *os.File }

// openStore locks dir, creating it if need be, and loads its history. After an error, nothing may be
// written to the directory. The warning is about a damaged state file that has been renamed.
// If another candor has the lock, openStore calls inUse and waits until the lock is released.
func openStore(dir string, inUse func()) (_ *store, history *model.History, warning string, err error) {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return nil, nil, "", err
	}
	handle, err := os.Open(dir)
	if err != nil {
		return nil, nil, "", err
	}
	lock(handle, inUse)
	makePrivate(dir)
	history, err = readHistoryFiles(dir)
	if errors.Is(err, errUnreadable) {
		aside, asideErr := setAside(filepath.Join(dir, stateFile))
		warning = fmt.Sprintf("%v; it was moved to %s, and the totals start again from 0", err, aside)
		history, err = model.NewHistory(), asideErr
	}
	if err != nil {
		return nil, nil, "", errors.Join(err, handle.Close())
	}
	return &store{handle}, history, warning, nil
}

// lock takes an exclusive flock on dir, and calls inUse before it blocks for one. On a file system with no locks, it returns without one.
func lock(dir *os.File, inUse func()) {
	// Try for half a second before calling inUse, since the holder may be only a ReadHistory, which has the lock for an instant.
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

// makePrivate sets candor's files in dir to privateMode: an earlier release or the kubelet (for a pod's fsGroup) may have left them
// readable. The next save would do that too, but may fail on a full disk. The directory itself is often a mount, and keeps its mode.
func makePrivate(dir string) {
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if name := entry.Name(); entry.Type().IsRegular() && (strings.HasPrefix(name, stateFile) || name == memoryFile) {
			_ = os.Chmod(filepath.Join(dir, name), privateMode) // This fails on another user's state file, which the first save replaces.
		}
	}
}

// setAside renames an unreadable state file, and returns its new path.
func setAside(path string) (string, error) {
	for n := 1; n <= maxSetAside; n++ {
		aside := fmt.Sprintf("%s.unreadable-%d", path, n)
		if _, err := os.Lstat(aside); err != nil {
			return aside, os.Rename(path, aside)
		}
	}
	return "", fmt.Errorf("%s %w, and %d such files are set aside already; delete them", path, errUnreadable, maxSetAside)
}

// ReadHistory loads the history in dir without changing any file. If no candor has the lock, and the last container was killed before
// it could record how its programs ended, the result lists them with the reason "unreported", as the next candor to start will.
func ReadHistory(dir string) (*model.History, error) {
	handle, err := os.Open(dir)
	if err != nil {
		return nil, err
	}
	defer handle.Close()
	unlocked := unix.Flock(int(handle.Fd()), unix.LOCK_SH|unix.LOCK_NB) == nil
	history, err := readHistoryFiles(dir)
	if err == nil && unlocked {
		history.RecordUnreported(time.Now(), readNodeEvidence())
	}
	return history, err
}

func readHistoryFiles(dir string) (*model.History, error) {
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
	history, err := decode(content)
	if err != nil {
		return nil, fmt.Errorf("%s %w", path, err)
	}
	if history.Container != nil {
		loadMemory(history.Container, dir)
	}
	return history, nil
}

func decode(content []byte) (*model.History, error) {
	// The format's version is read alone first, because in a newer version the other keys may have types that would fail to decode.
	var header struct{ Format int }
	if err := json.Unmarshal(content, &header); err != nil || header.Format < 1 {
		return nil, errUnreadable
	}
	if header.Format > model.HistoryFormat {
		return nil, fmt.Errorf("has format %d, from a newer candor, and is left untouched; upgrade candor or use another directory", header.Format)
	}
	history := model.NewHistory()
	if err := json.Unmarshal(content, history); err != nil || history.Programs == nil {
		return nil, errUnreadable
	}
	return history, nil
}

// save replaces the state file, so that a kill or power cut leaves the old one or the new one.
func (s *store) save(history *model.History) error {
	content, err := json.Marshal(history)
	if err != nil {
		return err
	}
	path := filepath.Join(s.dir.Name(), stateFile)
	reserve := filepath.Join(s.dir.Name(), reserveFile)
	_ = os.Remove(reserve)
	defer reserveSpace(reserve, len(content)+reserveMargin)
	temporary := path + ".new" // The name is fixed, so that repeated kills cannot pile up files.
	_ = os.Remove(temporary)
	file, err := createPrivate(temporary)
	if err != nil {
		return err
	}
	_, err = file.Write(append(content, '\n'))
	if err := cmp.Or(err, file.Sync(), file.Close()); err != nil {
		return err
	}
	if err := os.Rename(temporary, path); err != nil {
		return err
	}
	_ = s.dir.Sync() // Some file systems cannot sync a directory. The rename then reaches the disk a little later.
	return nil
}

// reserveSpace writes the filler file, so that the ending of a database that fills the volume can still be saved.
func reserveSpace(path string, size int) {
	if file, err := createPrivate(path); err == nil {
		_, _ = file.Write(make([]byte, size)) // On a full disk, whatever fits is better than nothing.
		_ = file.Close()
	}
}

func createPrivate(path string) (*os.File, error) {
	return os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, privateMode)
}

// readNodeEvidence reads the host's boot id and count of OOM kills. A change in either may explain why a container vanished.
func readNodeEvidence() model.NodeEvidence {
	bootID := strings.TrimSpace(linux.ReadText("/proc/sys/kernel/random/boot_id"))
	return model.NodeEvidence{BootID: bootID, OOMKills: memory.NodeOOMKills()}
}

const (
	memoryFile = "memory.json"
	// memoryFileSize is the size to which every write of memoryFile is padded. It is under a page, so a kill cannot tear a write,
	// and overwriting the file in place needs no free space.
	memoryFileSize = 1024
)

// storedSample is the content of the memory file.
type storedSample struct {
	WrittenAt time.Time          `json:"written_at"`
	Sample    model.MemorySample `json:"sample"`
}

// saveMemory keeps the container's last memory sample for the next container. Samples come too often to go into the state
// file, and need no fsync, as the page cache outlives a container. saveMemory may be called while a save is under way.
func (s *store) saveMemory(sample model.MemorySample) error {
	content, err := json.Marshal(storedSample{time.Now().UTC(), sample})
	if err != nil {
		return err
	}
	page := bytes.Repeat([]byte(" "), memoryFileSize)
	copy(page, content)
	page[len(page)-1] = '\n'
	file, err := os.OpenFile(filepath.Join(s.dir.Name(), memoryFile), os.O_WRONLY|os.O_CREATE|unix.O_NOFOLLOW|unix.O_NONBLOCK, privateMode)
	if err != nil {
		return err
	}
	_, err = file.WriteAt(page, 0)
	return errors.Join(err, file.Close())
}

// loadMemory adds the last memory sample to c, the saved record of a container that may have been killed.
// It ignores a file that is missing or damaged, or that was written before c's programs started.
func loadMemory(c *model.OpenContainer, dir string) {
	file, err := os.OpenFile(filepath.Join(dir, memoryFile), os.O_RDONLY|unix.O_NONBLOCK, 0)
	if err != nil {
		return
	}
	defer file.Close()
	var stored storedSample
	if json.NewDecoder(io.NewSectionReader(file, 0, memoryFileSize)).Decode(&stored) != nil {
		return
	}
	if slices.ContainsFunc(c.Programs, func(open model.OpenRun) bool { return stored.WrittenAt.After(open.StartedAt) }) {
		c.Memory = stored.Sample
	}
}
