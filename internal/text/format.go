// Package text formats values for people to read (format.go), and splits command lines (shell.go)
// and shell scripts (script.go) into words. It does no I/O.
package text

import (
	"fmt"
	"strings"
	"time"
	"unicode"
)

// Duration formats d in its two largest units: 3h12m, 4m5s, 1.5s, 20ms.
func Duration(d time.Duration) string {
	const day = 24 * time.Hour
	twoUnits := func(big time.Duration, bigName string, small time.Duration, smallName string) string {
		if d%big < small {
			return fmt.Sprintf("%d%s", d/big, bigName)
		}
		return fmt.Sprintf("%d%s%d%s", d/big, bigName, d%big/small, smallName)
	}
	switch {
	case d >= day:
		return twoUnits(day, "d", time.Hour, "h")
	case d >= time.Hour:
		return twoUnits(time.Hour, "h", time.Minute, "m")
	case d >= time.Minute:
		return twoUnits(time.Minute, "m", time.Second, "s")
	case d >= 10*time.Second:
		return d.Truncate(time.Second).String()
	case d >= time.Second:
		return d.Truncate(100 * time.Millisecond).String()
	}
	return fmt.Sprintf("%dms", max(d, 0).Milliseconds())
}

// Bytes formats a size in binary units: 2.0 GiB.
func Bytes(n uint64) string {
	if n < 1024 {
		return fmt.Sprintf("%d B", n)
	}
	size, units := float64(n)/1024, "KMGTPE"
	for size >= 1024 {
		size, units = size/1024, units[1:]
	}
	return fmt.Sprintf("%.1f %ciB", size, units[0])
}

// TimeOfDay formats the time of day in UTC: 10:02:11Z.
func TimeOfDay(t time.Time) string { return t.UTC().Format("15:04:05Z") }

// Count formats a number with its noun: "1 failure" or "4 failures".
func Count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", n, noun)
}

// ExitCodeSentence returns a sentence such as " Exit code 1.", to end a message with. unmapped is the original code, which differs from
// code if the user's --exit-map option has replaced it.
func ExitCodeSentence(code, unmapped int) string {
	if code != unmapped {
		return fmt.Sprintf(" Exit code %d (mapped from %d).", code, unmapped)
	}
	return fmt.Sprintf(" Exit code %d.", code)
}

// JoinOr joins words as "a, b or c".
func JoinOr(words []string) string {
	last := len(words) - 1
	if last < 1 {
		return strings.Join(words, "")
	}
	return strings.Join(words[:last], ", ") + " or " + words[last]
}

// SafeLine turns untrusted text into one printable line of at most limit bytes, so that it can neither forge a log line nor control a terminal.
func SafeLine(s string, limit int) string {
	isGap := func(r rune) bool { return r == ' ' || !unicode.IsPrint(r) }
	s = strings.Join(strings.FieldsFunc(strings.ToValidUTF8(s, "?"), isGap), " ")
	if len(s) > limit {
		s = strings.ToValidUTF8(s[:limit-len("...")], "") + "..."
	}
	return s
}

// Nearest returns the candidate with the smallest edit distance from word, and that distance.
func Nearest(word string, candidates []string) (nearest string, edits int) {
	word = word[:min(len(word), 100)]
	for i, candidate := range candidates {
		if d := editDistance(word, candidate); i == 0 || d < edits {
			nearest, edits = candidate, d
		}
	}
	return nearest, edits
}

// editDistance returns the Levenshtein distance between two strings.
func editDistance(a, b string) int {
	row := make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range len(a) {
		diagonal := row[0]
		row[0]++
		for j := range len(b) {
			if a[i] != b[j] {
				diagonal++
			}
			diagonal, row[j+1] = row[j+1], min(diagonal, row[j]+1, row[j+1]+1)
		}
	}
	return row[len(b)]
}

// CommandName makes a command's name safe to log, by cutting it at the first space or "=". A user may have passed a whole command line
// or an assignment as the name by mistake, as in "PGPASSWORD=secret postgres", so what follows may be secret.
func CommandName(name string) string {
	if end := strings.IndexFunc(name, func(r rune) bool { return r == '=' || unicode.IsSpace(r) }); end > 0 {
		return name[:end]
	}
	return name
}
