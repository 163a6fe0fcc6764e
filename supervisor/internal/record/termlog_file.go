package record

import (
	"bytes"
	"errors"
	"io"
	"os"
	"slices"
	"sync/atomic"

	"golang.org/x/sys/unix"
)

// kubeletLimit is how many bytes the kubelet keeps, from the end of the termination log.
const kubeletLimit = 4096

// termlogFile is the file that Kubernetes shows as the container's termination message. The program that candor
// supervises may write to it as well. Only one goroutine at a time may call write.
type termlogFile struct {
	path        string
	file        *os.File // kept open, so that a write still works when descriptors have run out
	lastMessage []byte   // what candor last wrote
	// appendOnly is set once a message had to be appended, because the file is too large to rewrite or is not a regular file.
	appendOnly atomic.Bool
}

// write replaces candor's message in the file, and keeps whatever the program put there.
// It writes in place, because the file is a bind mount, which a rename cannot replace. It may hang if the file system does.
func (f *termlogFile) write(message string) error {
	// The file is opened anew, since the program may have replaced it. O_NONBLOCK is for a FIFO with no reader.
	file, err := os.OpenFile(f.path, os.O_RDWR|os.O_CREATE|unix.O_NONBLOCK, 0o644)
	outOfDescriptors := errors.Is(err, unix.EMFILE) || errors.Is(err, unix.ENFILE)
	if err == nil {
		_ = f.file.Close()
		f.file = file
	} else if f.file == nil || !outOfDescriptors {
		return err
	}
	return f.replace([]byte(message + "\n"))
}

func (f *termlogFile) replace(message []byte) error {
	info, err := f.file.Stat()
	if err != nil {
		return err
	}
	const maxRewriteSize = 1 << 20
	if !info.Mode().IsRegular() || info.Size() > maxRewriteSize {
		f.appendOnly.Store(true)
		_, _ = f.file.Seek(0, io.SeekEnd)
		_, err = f.file.Write(message)
		return err
	}
	old, err := io.ReadAll(io.NewSectionReader(f.file, 0, maxRewriteSize))
	if err != nil {
		return err
	}
	content := replaceOwnLines(withoutRemnant(old, f.lastMessage), message)
	if _, err := f.file.WriteAt(content, 0); err != nil {
		return err
	}
	f.lastMessage = message
	return f.file.Truncate(int64(len(content)))
}

// withoutRemnant removes the rest of lastMessage from content, after a program has overwritten its start without truncating the file.
// For example, "oops\n" written over "candor: unreported..." leaves "r: unreported..." behind it.
func withoutRemnant(content, lastMessage []byte) []byte {
	const minRemnant = 8 // A shorter match may be a coincidence.
	if len(content) < len(lastMessage) {
		return content
	}
	start := len(lastMessage)
	for start > 0 && content[start-1] == lastMessage[start-1] {
		start--
	}
	if len(lastMessage)-start < minRemnant {
		return content
	}
	return slices.Concat(content[:start], content[len(lastMessage):])
}

// replaceOwnLines replaces candor's lines in old with message, and keeps the program's. The message goes first,
// or last if the result exceeds kubeletLimit, as the kubelet cuts off the start.
func replaceOwnLines(old, message []byte) []byte {
	var theirs []byte
	ours := false
	for line := range bytes.Lines(old) {
		ours = bytes.HasPrefix(line, []byte(ownLinePrefix)) || ours && bytes.HasPrefix(line, []byte(tailPrefix))
		if !ours {
			theirs = append(theirs, line...)
		}
	}
	if len(message)+len(theirs) <= kubeletLimit {
		return slices.Concat(message, theirs)
	}
	return slices.Concat(bytes.TrimSuffix(theirs, []byte("\n")), []byte("\n"), message)
}
