package supervisord

import (
	"fmt"
	"io"
	"slices"
	"sync"
	"time"

	"github.com/candor-init/candor/cmd/candor/internal/dropin/supervisord/rpc"
)

// maxRecent is how much of the main log is kept in memory, at least.
const maxRecent = 64 << 10

// mainLog is the log of [supervisord]: candor's own lines, and supervisord's line for each
// change of state. Its end stays in memory, for maintail and while the file cannot be written.
type mainLog struct {
	mutex   sync.Mutex
	recent  []byte
	size    int64     // of all that was ever added
	file    io.Writer // nil before candor has changed user, or if there is none
	flushed int64     // how much of size the file has been given

	writing sync.Mutex // keeps the order in the file
}

// note adds a line in supervisord's form, and never waits for the file.
func (m *mainLog) note(level, format string, args ...any) {
	m.add(fmt.Appendf(nil, "%s %s %s\n", time.Now().Format("2006-01-02 15:04:05,000"), level, fmt.Sprintf(format, args...)))
	go m.flush()
}

func (m *mainLog) add(line []byte) {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	if len(m.recent) > 2*maxRecent {
		m.recent = slices.Clone(m.recent[len(m.recent)-maxRecent:])
	}
	m.recent, m.size = append(m.recent, line...), m.size+int64(len(line))
}

func (m *mainLog) copyTo(file io.Writer) {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	m.file = file
}

func (m *mainLog) flush() {
	m.writing.Lock()
	defer m.writing.Unlock()
	m.mutex.Lock()
	file := m.file
	m.mutex.Unlock()
	if file != nil {
		unwritten, _ := m.read(m.flushed, 4*maxRecent)
		m.flushed = unwritten.Next
		_, _ = file.Write(unwritten.Data) // the pump reports what goes wrong with the file
	}
}

// read is an rpc.Log.
func (m *mainLog) read(offset int64, limit int) (rpc.Excerpt, error) {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	if offset < 0 {
		offset += m.size
	}
	first := m.size - int64(len(m.recent))
	offset = min(max(offset, first), m.size)
	end := min(offset+int64(limit), m.size)
	return rpc.Excerpt{Data: slices.Clone(m.recent[offset-first : end-first]), Next: end, Size: m.size}, nil
}
