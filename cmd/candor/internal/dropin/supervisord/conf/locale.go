package conf

import (
	"cmp"
	"encoding/binary"
	"os"
	"strings"
)

const localeDir = "/usr/lib/locale"

// coercedLocale returns the LC_CTYPE that Python exports as it starts (PEP 538), or "" for none. It does so where the
// C library would fall back to ASCII. supervisord's programs inherit it, and initdb takes a cluster's encoding from it.
func coercedLocale(environ map[string]string) string {
	const utf8 = "C.UTF-8"
	name, path := cmp.Or(environ["LC_CTYPE"], environ["LANG"], "C"), environ["LOCPATH"]
	ascii := name == "C" || name == "POSIX" || !hasLocale(name, path)
	if ascii && environ["LC_ALL"] == "" && environ["PYTHONCOERCECLOCALE"] != "0" && hasLocale(utf8, path) {
		return utf8
	}
	return ""
}

// hasLocale looks where glibc does: in directories, and in its archive unless LOCPATH is set.
func hasLocale(name, path string) bool {
	stored := name // en_US.UTF-8 is usually kept as en_US.utf8
	if language, codeset, ok := strings.Cut(name, "."); ok {
		stored = language + "." + strings.ToLower(strings.ReplaceAll(codeset, "-", ""))
	}
	exists := func(dir, name string) bool {
		_, err := os.Stat(dir + "/" + name + "/LC_CTYPE")
		return err == nil
	}
	for _, dir := range strings.Split(path+":"+localeDir, ":") {
		if exists(dir, name) || exists(dir, stored) {
			return true
		}
	}
	return path == "" && strings.Contains("\x00"+archivedLocales(), "\x00"+stored+"\x00")
}

// archivedLocales returns the archive's table of names, each ended by a zero byte. The file may have 200 MB more.
func archivedLocales() string {
	archive, err := os.Open(localeDir + "/locale-archive")
	if err != nil {
		return ""
	}
	defer archive.Close()
	var table [8]byte // its offset and its length
	const placeInHeader = 20
	_, _ = archive.ReadAt(table[:], placeInHeader)
	offset, length := binary.NativeEndian.Uint32(table[:]), binary.NativeEndian.Uint32(table[4:])
	names := make([]byte, min(length, maxFileSize))
	_, _ = archive.ReadAt(names, int64(offset))
	return string(names)
}
