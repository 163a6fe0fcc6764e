package conf

import (
	"cmp"
	"encoding/binary"
	"os"
	"strings"
)

const localeDir = "/usr/lib/locale"

// coercedLocale returns the LC_CTYPE that Python exports as it starts (PEP 538), or "" if it exports none.
// Python sets C.UTF-8 where the C library would fall back to ASCII. supervisord is written in Python, so its programs
// inherit that value, and Postgres's initdb takes a new cluster's encoding from it.
func coercedLocale(environ map[string]string) string {
	const utf8 = "C.UTF-8"
	name, locPath := cmp.Or(environ["LC_CTYPE"], environ["LANG"], "C"), environ["LOCPATH"]
	ascii := name == "C" || name == "POSIX" || !hasLocale(name, locPath)
	if ascii && environ["LC_ALL"] == "" && environ["PYTHONCOERCECLOCALE"] != "0" && hasLocale(utf8, locPath) {
		return utf8
	}
	return ""
}

// hasLocale reports whether glibc would find a locale: in a directory, or in its archive if LOCPATH is unset.
func hasLocale(name, locPath string) bool {
	stored := name // en_US.UTF-8 is usually stored as en_US.utf8.
	if language, codeset, ok := strings.Cut(name, "."); ok {
		stored = language + "." + strings.ToLower(strings.ReplaceAll(codeset, "-", ""))
	}
	exists := func(dir, name string) bool {
		_, err := os.Stat(dir + "/" + name + "/LC_CTYPE")
		return err == nil
	}
	for _, dir := range strings.Split(locPath+":"+localeDir, ":") {
		if exists(dir, name) || exists(dir, stored) {
			return true
		}
	}
	return locPath == "" && strings.Contains("\x00"+archivedLocales(), "\x00"+stored+"\x00")
}

// archivedLocales returns the names in glibc's locale archive, each ended by a zero byte.
// It reads only the table of names, because the whole archive may take 200 MB.
func archivedLocales() string {
	archive, err := os.Open(localeDir + "/locale-archive")
	if err != nil {
		return ""
	}
	defer archive.Close()
	var table [8]byte // Two uint32s from the archive's header: the offset and the length of the table of locale names.
	const offsetInHeader = 20
	_, _ = archive.ReadAt(table[:], offsetInHeader)
	offset, length := binary.NativeEndian.Uint32(table[:]), binary.NativeEndian.Uint32(table[4:])
	names := make([]byte, min(length, maxFileSize))
	_, _ = archive.ReadAt(names, int64(offset))
	return string(names)
}
