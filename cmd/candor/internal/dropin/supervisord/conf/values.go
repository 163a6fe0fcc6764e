package conf

import (
	"errors"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/moby/sys/user"
	"golang.org/x/sys/unix"

	"github.com/candor-init/candor/internal/model"
	"github.com/candor-init/candor/internal/text"
)

// The parsers in this file read values in supervisord.conf. An error reads like "must be a whole number", and the caller
// puts the key's name in front.

func parseText(text string) (string, error) { return text, nil }

func parseBool(text string) (bool, error) {
	switch strings.ToLower(text) {
	case "true", "yes", "on", "1":
		return true, nil
	case "false", "no", "off", "0":
		return false, nil
	}
	return false, errors.New("must be true, yes, on or 1, or false, no, off or 0")
}

// pythonInt parses a number as Python's int does, which allows surrounding space, a sign, and _ between digits.
func pythonInt(text string, base int) (int64, bool) {
	text = trim(text)
	digits := strings.TrimLeft(text, "+-")
	if strings.Contains("_"+digits+"_", "__") {
		return 0, false
	}
	n, err := strconv.ParseInt(strings.ReplaceAll(text, "_", ""), base, 64)
	return n, err == nil
}

func parseInt(text string) (int, error) {
	n, ok := pythonInt(text, 10)
	if !ok {
		return 0, errors.New("must be a whole number")
	}
	return int(n), nil
}

// parseCount parses a whole number. A negative number becomes 0, because supervisord treats it like 0.
func parseCount(text string) (int, error) {
	n, err := parseInt(text)
	return max(n, 0), err
}

func parseSeconds(text string) (time.Duration, error) {
	n, err := parseCount(text)
	if err != nil {
		return 0, errors.New("must be a whole number of seconds")
	}
	return time.Duration(min(n, math.MaxInt32)) * time.Second, nil
}

func parseSize(text string) (int64, error) {
	text, unit := strings.ToLower(text), int64(1)
	for i, suffix := range []string{"kb", "mb", "gb"} {
		if number, ok := strings.CutSuffix(text, suffix); ok {
			text, unit = number, 1<<(10*(i+1))
			break
		}
	}
	n, ok := pythonInt(text, 10)
	if !ok || n > math.MaxInt64/unit {
		return 0, errors.New("must be a whole number of bytes, KB, MB or GB, such as 50MB")
	}
	return max(n, 0) * unit, nil
}

func parseMode(text string) (*int, error) {
	n, ok := pythonInt(strings.TrimPrefix(strings.ToLower(trim(text)), "0o"), 8)
	if !ok || n < 0 || n > 0o7777 {
		return nil, errors.New("must be an octal mode, such as 022 or 0770")
	}
	return new(int(n & 0o777)), nil
}

func parseAutoRestart(text string) (model.RestartMode, error) {
	always, err := parseBool(text)
	switch {
	case strings.EqualFold(text, "unexpected"):
		return model.OnFailure, nil
	case err != nil:
		return "", errors.New("must be true, false or unexpected")
	case always:
		return model.Always, nil
	}
	return model.Never, nil
}

func parseLevel(text string) (LogLevel, error) {
	level := LogLevel(strings.ToLower(text))
	if !slices.Contains([]LogLevel{LevelCritical, LevelError, LevelWarn, LevelInfo, "debug", "trace", "blather"}, level) {
		return "", errors.New("must be critical, error, warn, info, debug, trace or blather")
	}
	return level, nil
}

func parseExitCodes(text string) ([]int, error) {
	if text == "" {
		return nil, nil
	}
	var codes []int
	for item := range strings.SplitSeq(text, ",") {
		code, err := parseInt(item)
		if err != nil || code < 0 || code > 255 {
			return nil, errors.New("must be numbers from 0 to 255, separated by commas")
		}
		if !slices.Contains(codes, code) {
			codes = append(codes, code)
		}
	}
	return codes, nil
}

// ParseSignal parses a signal as supervisord names it: TERM, SIGTERM, term or 15.
func ParseSignal(text string) (syscall.Signal, error) {
	const firstRealTime, lastRealTime = 34, 64
	if n, ok := pythonInt(text, 10); ok && n >= 1 && n <= lastRealTime {
		return syscall.Signal(n), nil
	}
	name := strings.TrimPrefix(strings.ToUpper(trim(text)), "SIG")
	aliases := map[string]syscall.Signal{
		"IOT": unix.SIGABRT, "CLD": unix.SIGCHLD, "POLL": unix.SIGIO, "RTMIN": firstRealTime, "RTMAX": lastRealTime,
	}
	if sig := max(unix.SignalNum("SIG"+name), aliases[name]); sig != 0 {
		return sig, nil
	}
	return 0, errors.New("must be a signal, such as TERM, SIGTERM or 15")
}

func parseCommand(line string) ([]string, error) {
	argv, err := text.SplitWords(line)
	if err != nil {
		return nil, errors.New("cannot be split into words: " + err.Error())
	}
	if len(argv) == 0 {
		return nil, errors.New("is empty; name the program to run")
	}
	return argv, nil
}

func parseName(text string) (string, error) {
	text = trim(text)
	if text == "" || len(text) > 255 || strings.ContainsAny(text, " :/\n") {
		return "", errors.New("must be 1 to 255 bytes long, without a space, colon or slash")
	}
	return text, nil
}

func parseUser(text string) (*User, error) {
	found, err := user.LookupUser(text)
	if uid, ok := pythonInt(text, 10); ok {
		found, err = user.LookupUid(int(uid))
	}
	if err != nil {
		return nil, errors.New("must name a user in /etc/passwd, by name or number")
	}
	return &User{Name: found.Name, UID: found.Uid, GID: found.Gid}, nil
}

// expandHome replaces a leading ~ or ~USER with that home directory, if it is known, as Python's expanduser does.
func (l *loader) expandHome(path string) string {
	first, _, _ := strings.Cut(path, "/")
	name, ok := strings.CutPrefix(first, "~")
	if !ok {
		return path
	}
	home, known := l.inheritedEnv["HOME"]
	if name != "" || !known {
		account, err := user.LookupUser(name)
		if name == "" {
			account, err = user.LookupUid(os.Getuid())
		}
		if err != nil {
			return path
		}
		home = account.Home
	}
	if first == path {
		return home
	}
	return strings.TrimRight(home, "/") + path[len(first):]
}

func (l *loader) parsePath(text string) (string, error) {
	if text == "" {
		return "", errors.New("is empty; give a path")
	}
	return filepath.Abs(l.expandHome(text))
}

func (l *loader) parseDirectory(text string) (string, error) {
	path, err := l.parsePath(text)
	if err == nil && !isDirectory(path) {
		err = missingDirectoryError(text, "must be")
	}
	return path, err
}

// parseFileToCreate parses the path of a file that need not exist yet, although its directory must.
func (l *loader) parseFileToCreate(text string) (string, error) {
	path, err := l.parsePath(text)
	if err == nil && !isDirectory(filepath.Dir(path)) {
		err = missingDirectoryError(text, "must lie in")
	}
	return path, err
}

// missingDirectoryError explains a path whose directory does not exist. A quoted path, as in logfile="/dev/null", gets a hint of its own.
func missingDirectoryError(text, must string) error {
	if strings.HasPrefix(text, `"`) || strings.HasPrefix(text, "'") {
		return errors.New("begins with a quote, which counts as a part of the path; remove the quotes")
	}
	return errors.New(must + " a directory that exists; create it first")
}

func isDirectory(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}
