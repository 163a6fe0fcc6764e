package conf

import (
	"strings"
	"unicode"
	"unicode/utf8"
)

// document is the merged content of INI files in the dialect of Python's configparser.
type document struct {
	sections []*section // In order of first appearance, without [DEFAULT].
	byName   map[string]*section
	defaults *section // [DEFAULT], whose keys apply to every section that lacks them.
	files    []string // The paths of the files, in the order in which they were read.
}

// origin says where a section or an entry was written.
type origin struct {
	Position
	fileIndex int // The index in document.files.
}

type section struct {
	origin
	name    string
	entries map[string]*entry
	used    bool // Load has acted on this section. The user is warned that any other section is ignored.
}

// entry is the value of one key, which may continue over several lines.
type entry struct {
	origin
	lines []string
	used  bool // Load has acted on this key. The user is warned that any other key is ignored.
}

func (e *entry) value() string { return strings.TrimRightFunc(strings.Join(e.lines, "\n"), isSpace) }

func newDocument() *document {
	defaults := &section{name: "DEFAULT", entries: map[string]*entry{}, used: true}
	return &document{defaults: defaults, byName: map[string]*section{defaults.name: defaults}}
}

// parse merges one more file into the document.
func (d *document) parse(file, text string) error {
	if strings.Contains(text, "\x00") {
		return Diagnostic{Position{File: file}, "the file holds NUL bytes, as UTF-16 does; save it as UTF-8"}
	}
	at := origin{Position{File: file}, len(d.files)}
	d.files = append(d.files, file)
	text = strings.TrimPrefix(text, "\ufeff")
	text = strings.ReplaceAll(strings.ReplaceAll(text, "\r\n", "\n"), "\r", "\n")
	var (
		current    *section
		lastEntry  *entry // A line that is indented beyond lastIndent continues this entry's value.
		lastIndent int
	)
	for line := range strings.SplitSeq(text, "\n") {
		at.Line++
		line, hadComment := cutComment(line)
		content := trim(line)
		if content == "" {
			if lastEntry != nil && !hadComment {
				lastEntry.lines = append(lastEntry.lines, "")
			}
			continue
		}
		indent := utf8.RuneCountInString(line) - utf8.RuneCountInString(strings.TrimLeftFunc(line, isSpace))
		if lastEntry != nil && indent > lastIndent {
			lastEntry.lines = append(lastEntry.lines, content)
			continue
		}
		lastEntry, lastIndent = nil, indent
		if end := strings.LastIndexByte(content, ']'); content[0] == '[' && end > 1 {
			current = d.findOrAddSection(content[1:end], at)
			continue
		}
		delimiter := strings.IndexAny(content, "=:")
		switch {
		case current == nil:
			return Diagnostic{at.Position, "text comes before the first section; start with a header such as [supervisord]"}
		case delimiter < 1:
			return Diagnostic{at.Position, "expected [section] or key=value; indent a line that continues a value"}
		}
		lastEntry = &entry{origin: at, lines: []string{trim(content[delimiter+1:])}}
		current.entries[strings.ToLower(trim(content[:delimiter]))] = lastEntry
	}
	return nil
}

func (d *document) findOrAddSection(name string, at origin) *section {
	if d.byName[name] == nil {
		d.byName[name] = &section{origin: at, name: name, entries: map[string]*entry{}}
		d.sections = append(d.sections, d.byName[name])
	}
	return d.byName[name]
}

// cutComment removes a comment, which begins with ; or # at the start of the line or after white space.
func cutComment(line string) (rest string, hadComment bool) {
	afterSpace := true
	for i, r := range line {
		if afterSpace && (r == ';' || r == '#') {
			return line[:i], true
		}
		afterSpace = isSpace(r)
	}
	return line, false
}

// isSpace is Python's str.isspace, which also accepts the four ASCII separator characters.
func isSpace(r rune) bool { return unicode.IsSpace(r) || r >= 0x1c && r <= 0x1f }

func trim(text string) string { return strings.TrimFunc(text, isSpace) }
