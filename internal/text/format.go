package text

import (
	"fmt"
	"strings"
	"time"
	"unicode"
)

// Duration gives the two largest units of d: 3h12m, 4m5s, 1.5s, 20ms.
func Duration(d time.Duration) string {
	const day = 24 * time.Hour
	two := func(big time.Duration, bigName string, small time.Duration, smallName string) string {
		if d%big < small {
			return fmt.Sprintf("%d%s", d/big, bigName)
		}
		return fmt.Sprintf("%d%s%d%s", d/big, bigName, d%big/small, smallName)
	}
	switch {
	case d >= day:
		return two(day, "d", time.Hour, "h")
	case d >= time.Hour:
		return two(time.Hour, "h", time.Minute, "m")
	case d >= time.Minute:
		return two(time.Minute, "m", time.Second, "s")
	case d >= 10*time.Second:
		return d.Truncate(time.Second).String()
	case d >= time.Second:
		return d.Truncate(100 * time.Millisecond).String()
	}
	return fmt.Sprintf("%dms", max(d, 0).Milliseconds())
}

// Bytes gives a size in binary units: 2.0 GiB.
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

// Clock gives the time of day in UTC: 10:02:11Z.
func Clock(t time.Time) string { return t.UTC().Format("15:04:05Z") }

// Count gives "1 failure" or "4 failures".
func Count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", n, noun)
}

// ExitCode gives the sentence that ends a message, with a space in front.
func ExitCode(code, unmapped int) string {
	if code != unmapped {
		return fmt.Sprintf(" Exit code %d (mapped from %d).", code, unmapped)
	}
	return fmt.Sprintf(" Exit code %d.", code)
}

// Or gives "a, b or c".
func Or(words []string) string {
	last := len(words) - 1
	if last < 1 {
		return strings.Join(words, "")
	}
	return strings.Join(words[:last], ", ") + " or " + words[last]
}

// Line makes foreign text one printable line of at most limit bytes.
func Line(text string, limit int) string {
	text = strings.Join(strings.FieldsFunc(strings.ToValidUTF8(text, "?"), func(r rune) bool {
		return r == ' ' || !unicode.IsPrint(r)
	}), " ")
	if len(text) > limit {
		text = strings.ToValidUTF8(text[:limit-len("...")], "") + "..."
	}
	return text
}

// Nearest returns the candidate that is the fewest edits from word, and how many those are.
func Nearest(word string, candidates []string) (nearest string, edits int) {
	word = word[:min(len(word), 100)]
	for i, candidate := range candidates {
		if d := distance(word, candidate); i == 0 || d < edits {
			nearest, edits = candidate, d
		}
	}
	return nearest, edits
}

func distance(a, b string) int {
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

// Word cuts what may be arguments, or a variable's value, off a command's name.
func Word(name string) string {
	if end := strings.IndexFunc(name, func(r rune) bool { return r == '=' || unicode.IsSpace(r) }); end > 0 {
		return name[:end]
	}
	return name
}

// OLD PACKAGE COMMENT, to be folded in:
// Package human words figures and names for people.
