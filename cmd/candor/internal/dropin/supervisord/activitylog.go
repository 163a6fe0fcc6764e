package supervisord

import (
	"fmt"
	"io"
	"slices"
	"sync"
	"time"

	"github.com/candor-init/candor/cmd/candor/internal/dropin/supervisord/rpc"
)

// activityLogTailSize is how many of the log's latest bytes are always in memory. Up to twice as many may be.
const activityLogTailSize = 64 << 10

// activityLog is supervisord's own log, which logfile= in [supervisord] names. It gets candor's log lines, and the lines that
// supervisord writes when a process changes state, such as "spawned: 'redis' with pid 7". The latest lines stay in memory, to serve
// `supervisorctl maintail` and to be written once the file has been opened.
type activityLog struct {
	mutex sync.Mutex // Guards tail and size, and is never held during I/O.
	tail  []byte
	size  int64 // The number of bytes ever added.

	fileMutex sync.Mutex // Guards file and flushed, and keeps the lines in the file in order.
	file      io.Writer  // Nil until setFile is called, which is never if the log goes to no file.
	flushed   int64      // The offset in the log, counted like size, up to which lines have been written to file.
}

// printf adds a line in supervisord's format. It never waits for the file, so the goroutine that handles signals and exits may call it.
func (l *activityLog) printf(level, format string, args ...any) {
	l.add(fmt.Appendf(nil, "%s %s %s\n", time.Now().Format("2006-01-02 15:04:05,000"), level, fmt.Sprintf(format, args...)))
	go l.flush()
}

func (l *activityLog) add(line []byte) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	if len(l.tail) > 2*activityLogTailSize {
		l.tail = slices.Clone(l.tail[len(l.tail)-activityLogTailSize:])
	}
	l.tail, l.size = append(l.tail, line...), l.size+int64(len(line))
}

func (l *activityLog) setFile(file io.Writer) {
	l.fileMutex.Lock()
	defer l.fileMutex.Unlock()
	l.file = file
}

// flush writes the lines that the file does not have yet.
func (l *activityLog) flush() {
	l.fileMutex.Lock()
	defer l.fileMutex.Unlock()
	if l.file != nil {
		unwritten, _ := l.read(l.flushed, 4*activityLogTailSize)
		l.flushed = unwritten.Next
		_, _ = l.file.Write(unwritten.Data) // file is a pipe, whose reader writes to the disk and reports any error.
	}
}

// read returns up to limit bytes from offset, which counts from the end if negative. It skips what is no longer in memory.
func (l *activityLog) read(offset int64, limit int) (rpc.Excerpt, error) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	if offset < 0 {
		offset += l.size
	}
	first := l.size - int64(len(l.tail))
	offset = min(max(offset, first), l.size)
	end := min(offset+int64(limit), l.size)
	return rpc.Excerpt{Data: slices.Clone(l.tail[offset-first : end-first]), Next: end, Size: l.size}, nil
}
