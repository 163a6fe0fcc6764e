package linux

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestInterpreterOf(t *testing.T) {
	for start, want := range map[string]string{
		"#!/bin/sh\necho": "/bin/sh", "#! \t/bin/bash -e\n": "/bin/bash", "#!/usr/bin/env\tbash": "/usr/bin/env",
		"#!/bin/sh\r\n": "/bin/sh\r", "#!\n/bin/sh": "", " #!/bin/sh": "", "#": "", "": "",
	} {
		require.Equal(t, want, interpreterOf([]byte(start)), "%q", start)
	}
}

func FuzzInterpreterOf(f *testing.F) {
	f.Add("#! /bin/sh -e\r\necho")
	f.Fuzz(func(t *testing.T, start string) {
		interpreter := interpreterOf([]byte(start))
		line, _, _ := strings.Cut(start, "\n")
		require.Contains(t, line, interpreter)
		require.False(t, strings.ContainsAny(interpreter, " \t"), "an argument is never shown")
		require.True(t, interpreter == "" || strings.HasPrefix(start, "#!"))
	})
}

// elfFile is laid out by the standard library's types.
func elfFile(machine elf.Machine, kind elf.ProgType, loaderAt uint64) []byte {
	header := elf.Header64{Ident: [16]byte{0x7f, 'E', 'L', 'F', 2, 1}, Machine: uint16(machine), Phoff: 64, Phnum: 2}
	file, _ := binary.Append(nil, binary.LittleEndian, header)
	file, _ = binary.Append(file, binary.LittleEndian, []elf.Prog64{{Type: uint32(elf.PT_PHDR)}, {Type: uint32(kind), Off: loaderAt}})
	return append(file, "/lib/ld-musl.so.1\x00more"...)
}

const afterHeaders = 64 + 2*56

func TestELFHeader(t *testing.T) {
	dynamic := elfFile(elf.EM_X86_64, elf.PT_INTERP, afterHeaders)
	for _, test := range []struct {
		file            []byte
		machine, loader string
	}{
		{dynamic, "amd64", "/lib/ld-musl.so.1"},
		{elfFile(elf.EM_AARCH64, elf.PT_LOAD, afterHeaders), "arm64", ""},
		{elfFile(elf.EM_RISCV, elf.PT_INTERP, afterHeaders), "ELF machine 243", ""},
		{elfFile(elf.EM_X86_64, elf.PT_INTERP, 1<<63), "amd64", ""},
		{dynamic[:afterHeaders-1], "amd64", ""},
		{dynamic[:63], "", ""},
		{dynamic[1:], "", ""},
	} {
		machine, loader := parseELF(test.file)
		require.Equal(t, []string{test.machine, test.loader}, []string{machine, loader})
	}
	machine, _ := parseELF(readHead("/proc/self/exe"))
	require.Equal(t, runtime.GOARCH, machine)
}

func FuzzELFHeader(f *testing.F) {
	f.Add(elfFile(elf.EM_X86_64, elf.PT_INTERP, afterHeaders))
	f.Fuzz(func(t *testing.T, start []byte) {
		machine, loader := parseELF(start)
		require.Equal(t, len(start) >= 64 && bytes.HasPrefix(start, []byte(elf.ELFMAG)), machine != "")
		require.True(t, bytes.Contains(start, []byte(loader)))
		require.NotContains(t, loader, "\x00")
	})
}
