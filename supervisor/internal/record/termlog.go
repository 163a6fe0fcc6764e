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

const (
	kubeletKeeps = 4096 // from the end of the file
	prefix       = "candor: "
)

// termlogFile is a termination log. Only one goroutine at a time may write it.
type termlogFile struct {
	Path string

	open *os.File // stays open, for when no descriptor is to be had
	last []byte
	// appends is set once a line had to be added to the file, as to a pipe, because the last could not be replaced.
	appends atomic.Bool
}

// Write replaces candor's line in the file, and keeps whatever the program put there.
// It writes in place, because the file is a bind mount, and may hang with its volume.
func (f *termlogFile) Write(message string) error {
	// It is opened anew, since the program may have replaced it. O_NONBLOCK is for a FIFO with no reader.
	file, err := os.OpenFile(f.Path, os.O_RDWR|os.O_CREATE|unix.O_NONBLOCK, 0o644)
	if err == nil {
		_ = f.open.Close()
		f.open = file
	} else if f.open == nil || !errors.Is(err, unix.EMFILE) && !errors.Is(err, unix.ENFILE) {
		return err
	}
	return f.replace([]byte(message + "\n"))
}

func (f *termlogFile) replace(line []byte) error {
	info, err := f.open.Stat()
	if err != nil {
		return err
	}
	const mostToRewrite = 1 << 20
	if !info.Mode().IsRegular() || info.Size() > mostToRewrite {
		f.appends.Store(true)
		_, _ = f.open.Seek(0, io.SeekEnd)
		_, err = f.open.Write(line)
		return err
	}
	old, err := io.ReadAll(io.NewSectionReader(f.open, 0, mostToRewrite))
	if err != nil {
		return err
	}
	content := merge(withoutRemnant(old, f.last), line)
	if _, err := f.open.WriteAt(content, 0); err != nil {
		return err
	}
	f.last = line
	return f.open.Truncate(int64(len(content)))
}

// withoutRemnant removes what is left of candor's last line after a program has written over its start.
func withoutRemnant(old, last []byte) []byte {
	const beyondChance = 8
	if len(old) < len(last) {
		return old
	}
	start := len(last)
	for start > 0 && old[start-1] == last[start-1] {
		start--
	}
	if len(last)-start < beyondChance {
		return old
	}
	return slices.Concat(old[:start], old[len(last):])
}

// merge puts candor's line first, or last if the kubelet would cut it off there.
func merge(old, line []byte) []byte {
	var theirs []byte
	ours := false
	for existing := range bytes.Lines(old) {
		if ours = bytes.HasPrefix(existing, []byte(prefix)) || ours && bytes.HasPrefix(existing, []byte(tailPrefix)); !ours {
			theirs = append(theirs, existing...)
		}
	}
	if len(line)+len(theirs) <= kubeletKeeps {
		return slices.Concat(line, theirs)
	}
	return slices.Concat(bytes.TrimSuffix(theirs, []byte("\n")), []byte("\n"), line)
}

// OLD PACKAGE COMMENT, to be folded in:
// Package termlog writes the message that Kubernetes shows for an ended container.
