package config

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/candor-init/candor/internal/text"
)

const (
	maxFileSize = 1 << 20
	maxPrograms = 1000
	maxExpanded = 8 * maxFileSize // what aliases may grow a file to
)

// AddYAML adds a config file's settings and programs.
func (s *Source) AddYAML(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return fmt.Errorf("cannot read the config file: %w; check --config", err)
	}
	defer file.Close()
	content, err := io.ReadAll(io.LimitReader(file, maxFileSize+1))
	if err != nil {
		return fmt.Errorf("cannot read the config file: %w; check --config", err)
	}
	if len(content) > maxFileSize {
		return fmt.Errorf("%s is larger than 1 MiB, the limit for a config file; is it the right file?", path)
	}
	return s.addYAML(path, content)
}

func (s *Source) addYAML(path string, content []byte) error {
	decoder := yaml.NewDecoder(bytes.NewReader(untab(content)))
	var document, extra yaml.Node
	err := decoder.Decode(&document)
	if err == nil {
		err = decoder.Decode(&extra)
		if err == nil && !isNull(extra.Content[0]) {
			return fmt.Errorf("%s:%d: a second YAML document; put all settings in one", path, extra.Line)
		}
	}
	if err != nil && !errors.Is(err, io.EOF) {
		return fmt.Errorf("%s is not valid YAML: %w%s", path, err, wrongSpaces(content))
	}
	s.File = Layer{}
	if len(document.Content) == 0 {
		return nil
	}
	r := &yamlReader{path: path}
	r.mapping(document.Content[0], func(key, value *yaml.Node) {
		if key.Value == "programs" {
			r.programs(s, key, value)
		} else if !strings.HasPrefix(key.Value, "x-") { // a place for anchors, as in Compose files
			r.setting(s.File, key, value, append(names(Container, Shared, Own), "programs"))
		}
	})
	if r.err != nil {
		return fmt.Errorf("%w%s", r.err, wrongSpaces(content))
	}
	return nil
}

// wrongSpaces points to the likely cause of an error, where that cannot be seen in an editor.
func wrongSpaces(content []byte) string {
	number := 0
	for line := range strings.Lines(string(untab(content))) {
		number++
		line, _, _ = strings.Cut(line, "#")
		if strings.Contains(line, noBreakSpace) {
			return fmt.Sprintf(" (line %d %s)", number, noBreakAdvice)
		}
		if strings.HasPrefix(strings.TrimLeft(line, " "), "\t") && strings.TrimSpace(line) != "" {
			return fmt.Sprintf(" (line %d is indented with a tab, and others with spaces; use spaces throughout)", number)
		}
	}
	return ""
}

// untab replaces the tabs that indent a line, which YAML forbids and editors insert.
// A file that also indents with spaces is left alone: no one can tell what it means.
func untab(content []byte) []byte {
	var clean []byte
	for line := range bytes.Lines(content) {
		rest := bytes.TrimLeft(line, "\t")
		if len(rest) == len(line) && line[0] == ' ' && len(bytes.TrimSpace(line)) > 0 {
			return content
		}
		clean = append(append(clean, bytes.Repeat([]byte("  "), len(line)-len(rest))...), rest...)
	}
	return clean
}

// yamlReader walks the document, and keeps the first error.
type yamlReader struct {
	path     string
	expanded int
	depth    int
	err      error
}

func (r *yamlReader) at(node *yaml.Node) string { return fmt.Sprintf("%s:%d", r.path, node.Line) }

func (r *yamlReader) fail(node *yaml.Node, problem string) {
	if r.err == nil {
		r.err = errors.New(r.at(node) + ": " + problem)
	}
}

// visit follows an alias, and returns nil once the walk has failed.
func (r *yamlReader) visit(node *yaml.Node) *yaml.Node {
	const nodeCost, maxDepth = 16, 20
	target := node
	if node.Kind == yaml.AliasNode {
		target = node.Alias
	}
	r.expanded += nodeCost + len(target.Value)
	if r.expanded > maxExpanded || r.depth > maxDepth {
		r.fail(node, "aliases expand the file too far (8 MiB, or 20 levels); write it with fewer")
	}
	if losesItsText(target) {
		r.fail(node, "a value begins with ! or &, which YAML does not take as text; put it in quotes")
	}
	if r.err != nil {
		return nil
	}
	return target
}

// losesItsText is true of a value, mostly a password, whose first word YAML has taken for a tag or an anchor.
func losesItsText(node *yaml.Node) bool {
	ordinary := slices.Contains([]string{"!!str", "!!int", "!!float", "!!bool", "!!null", "!!timestamp", "!!merge"}, node.ShortTag())
	return node.Kind == yaml.ScalarNode && (!ordinary || node.Anchor != "" && isNull(node) && node.Value == "")
}

func isNull(node *yaml.Node) bool { return node.ShortTag() == "!!null" }

// mapping calls each for a mapping's own keys, and then for merged (<<) keys that are new.
func (r *yamlReader) mapping(node *yaml.Node, each func(key, value *yaml.Node)) {
	r.depth++
	defer func() { r.depth-- }()
	node = r.visit(node)
	if node == nil || isNull(node) {
		return
	}
	if node.Kind != yaml.MappingNode {
		r.fail(node, "expected lines of the form key: value here")
		return
	}
	seen := map[string]bool{}
	var merged []*yaml.Node
	for pair := range slices.Chunk(node.Content, 2) {
		switch key := r.visit(pair[0]); {
		case key == nil:
			return
		case seen[key.Value]:
			r.fail(key, fmt.Sprintf("%q is given twice; remove one", key.Value))
		case key.Value == "<<" && pair[1].Kind == yaml.SequenceNode:
			merged = append(merged, pair[1].Content...)
		case key.Value == "<<":
			merged = append(merged, pair[1])
		default:
			seen[key.Value] = true
			each(key, pair[1])
		}
	}
	for _, other := range merged {
		r.mapping(other, func(key, value *yaml.Node) {
			if !seen[key.Value] {
				seen[key.Value] = true
				each(key, value)
			}
		})
	}
}

// list reads a sequence of plain values, or a single one.
func (r *yamlReader) list(key, node *yaml.Node) (values []string, single bool) {
	node = r.visit(node)
	if node == nil || isNull(node) {
		return nil, true
	}
	if node.Kind == yaml.ScalarNode {
		return []string{node.Value}, true
	}
	for _, item := range node.Content {
		item = r.visit(item)
		if item == nil || node.Kind != yaml.SequenceNode || item.Kind != yaml.ScalarNode {
			r.fail(key, key.Value+" takes a plain value or a list of them; quote a value that has \": \" in it")
			return nil, false
		}
		values = append(values, item.Value)
	}
	return values, false
}

func (r *yamlReader) setting(layer Layer, key, node *yaml.Node, valid []string) {
	s := Find(key.Value)
	if s == nil {
		nearest, _ := suggest(key.Value, valid)
		r.fail(key, fmt.Sprintf("unknown key %q; did you mean %s?", text.Line(key.Value, 50), nearest))
		return
	}
	values, single := r.list(key, node)
	switch {
	case !slices.Contains(valid, s.Name):
		r.fail(key, s.Name+" cannot be set for one program; move it to the top level, or for name, rename the program")
	case s.Kind == Check && !single && len(values) == 0:
		values = []string{"none"}
	case s.Repeatable || single:
	case s.Kind == Command:
		values = []string{text.JoinWords(values)}
	case s.Kind == List:
		values = []string{strings.Join(values, ",")}
	default:
		r.fail(key, s.Name+" takes one value, not a list")
	}
	for _, value := range values {
		layer.setTyped(s, value, r.at(key))
	}
}

func (r *yamlReader) programs(s *Source, key, node *yaml.Node) {
	if len(s.Programs) > 0 {
		r.fail(key, "the file has programs and the command line has a command; use one or the other")
	}
	valid := append(slices.DeleteFunc(names(Shared, Own), func(name string) bool { return name == "name" }), "command", "main", "after", "env")
	mainGiven := false
	r.mapping(node, func(name, node *yaml.Node) {
		if len(s.Programs) == maxPrograms {
			r.fail(name, "more than 1,000 programs, which is the limit; split them over several containers")
		} else if _, err := programName(name.Value); err != nil {
			r.fail(name, "bad program name: "+err.Error())
		}
		p := ProgramSource{Name: name.Value, Origin: r.at(name), Settings: Layer{}}
		r.mapping(node, func(key, value *yaml.Node) {
			mainGiven = mainGiven || key.Value == "main"
			r.programKey(&p, key, value, valid)
		})
		if len(p.Command) == 0 || p.Command[0] == "" {
			r.fail(name, "program "+p.Name+" has no command; add one, like command: [postgres, -D, /data]")
		}
		s.Programs = append(s.Programs, p)
	})
	if len(s.Programs) == 1 && !mainGiven {
		s.Programs[0].Main = true
	}
	if len(s.Programs) > 0 && !slices.ContainsFunc(s.Programs, func(p ProgramSource) bool { return p.Main }) {
		r.fail(key, "no program is main, so no failure could end the container; give the database main: true")
	}
}

func (r *yamlReader) programKey(p *ProgramSource, key, node *yaml.Node, valid []string) {
	var err error
	switch key.Value {
	case "command":
		var single bool
		p.Command, single = r.list(key, node)
		if single && p.Command != nil {
			p.Command, err = text.ParseCommand(strings.TrimSpace(p.Command[0]))
		}
	case "main":
		values, _ := r.list(key, node)
		p.Main, err = ParseSwitch(strings.Join(values, ","))
	case "after":
		p.After, _ = r.list(key, node)
	case "env":
		p.Env = r.environment(key, node)
	default:
		r.setting(p.Settings, key, node, valid)
	}
	if err != nil {
		r.fail(key, "bad "+key.Value+": "+err.Error())
	}
}

// environment reads a mapping or, as Compose also does, a list of NAME=value.
func (r *yamlReader) environment(key, node *yaml.Node) (entries []string) {
	const form = "env takes lines of the form NAME: value, or a list of NAME=value"
	if target := r.visit(node); target != nil && target.Kind == yaml.SequenceNode {
		for _, item := range target.Content {
			if item = r.visit(item); item == nil || strings.Index(item.Value, "=") < 1 {
				r.fail(key, form)
				return nil
			}
			entries = append(entries, item.Value)
		}
		return entries
	}
	r.mapping(node, func(name, value *yaml.Node) {
		values, single := r.list(name, value)
		if !single || name.Value == "" || strings.Contains(name.Value, "=") {
			r.fail(name, form)
		}
		entries = append(entries, name.Value+"="+strings.Join(values, ""))
	})
	return entries
}
