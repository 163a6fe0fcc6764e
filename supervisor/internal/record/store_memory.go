package record

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"github.com/candor-init/candor/internal/model"
)

const (
	memoryFile = "memory.json"
	// memoryFileSize is the size of every write. It is less than a page, so a kill cannot tear a write, and a full disk cannot refuse one.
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

// loadMemory adds the last memory sample to a container's record. It ignores a file that is missing, damaged or an earlier container's.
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
