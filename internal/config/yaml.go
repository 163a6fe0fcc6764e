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
)

func (s *Source) AddYAML(path string) error {
	var content []byte
	file, err := os.Open(path)
	if err == nil {
		defer file.Close()
		content, err = io.ReadAll(io.LimitReader(file, maxFileSize+1))
	}
	if err != nil {
		return fmt.Errorf("cannot read the config file: %w; check --config", err)
	}
	if len(content) > maxFileSize {
		return fmt.Errorf("%s is larger than 1 MiB, the limit for a config file; is it the right file?", path)
	}
	return s.addYAML(path, content)
}

func (s *Source) addYAML(path string, content []byte) error {
	decoder := yaml.NewDecoder(bytes.NewReader(tabsToSpaces(content)))
	var document, extra yaml.Node
	err := decoder.Decode(&document)
	if err == nil {
		err = decoder.Decode(&extra)
		if err == nil && !isNull(extra.Content[0]) {
			return fmt.Errorf("%s:%d: a second YAML document; put all settings in one", path, extra.Line)
		}
	}
	if err != nil && !errors.Is(err, io.EOF) {
		return fmt.Errorf("%s is not valid YAML: %w%s", path, err, whitespaceHint(content))
	}
	s.File = Layer{}
	if len(document.Content) == 0 {
		return nil
	}
	r, validKeys := &yamlReader{path: path}, settingNames("programs")
	r.eachKey(document.Content[0], func(key, value *yaml.Node) {
		if key.Value == "programs" {
			r.readPrograms(s, key, value)
			// A key that begins with x- is ignored. As in a Compose file, it is a place to define YAML anchors.
		} else if !strings.HasPrefix(key.Value, "x-") {
			r.readSetting(s.File, key, value, validKeys)
		}
	})
	if r.err != nil {
		return fmt.Errorf("%w%s", r.err, whitespaceHint(content))
	}
	return nil
}

// whitespaceHint returns a note to append to an error if the file has a no-break space or a stray tab, which editors hide, or else "".
func whitespaceHint(content []byte) string {
	number := 0
	for line := range strings.Lines(string(tabsToSpaces(content))) {
		number++
		line, _, _ = strings.Cut(line, "#")
		if strings.Contains(line, noBreakSpace) {
			return fmt.Sprintf(" (line %d %s)", number, noBreakWarning)
		}
		if strings.HasPrefix(strings.TrimLeft(line, " "), "\t") && strings.TrimSpace(line) != "" {
			return fmt.Sprintf(" (line %d is indented with a tab, and others with spaces; use spaces throughout)", number)
		}
	}
	return ""
}

// tabsToSpaces replaces each tab that indents a line with two spaces, since YAML forbids such tabs and editors insert them.
// A file that also indents with spaces is left alone: how deep its lines are would depend on the width of a tab.
func tabsToSpaces(content []byte) []byte {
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

// readSetting reads one YAML key and its value into layer. validKeys are the keys allowed here: at the top level, or inside a program.
func (r *yamlReader) readSetting(layer Layer, key, node *yaml.Node, validKeys []string) {
	s := Find(key.Value)
	if s == nil {
		nearest, _ := suggest(key.Value, validKeys)
		r.fail(key, fmt.Sprintf("unknown key %q; did you mean %s?", text.SafeLine(key.Value, 50), nearest))
		return
	}
	values, single := r.scalars(key, node)
	switch {
	case !slices.Contains(validKeys, s.Name):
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
		layer.setFromUser(s, value, r.position(key))
	}
}

func (r *yamlReader) readPrograms(s *Source, key, node *yaml.Node) {
	if len(s.Programs) > 0 {
		r.fail(key, "the file has programs and the command line has a command; use one or the other")
	}
	isTopLevelOnly := func(name string) bool { return name == "name" || Find(name).Scope == Container }
	validKeys := append(slices.DeleteFunc(settingNames(), isTopLevelOnly), "command", "main", "after", "env")
	mainGiven := false
	r.eachKey(node, func(name, node *yaml.Node) {
		if len(s.Programs) == maxPrograms {
			r.fail(name, "more than 1,000 programs, which is the limit; split them over several containers")
		} else if _, err := parseProgramName(name.Value); err != nil {
			r.fail(name, "bad program name: "+err.Error())
		}
		p := ProgramSource{Name: name.Value, Origin: r.position(name), Settings: Layer{}}
		r.eachKey(node, func(key, value *yaml.Node) {
			mainGiven = mainGiven || key.Value == "main"
			r.readProgramKey(&p, key, value, validKeys)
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

func (r *yamlReader) readProgramKey(p *ProgramSource, key, node *yaml.Node, validKeys []string) {
	var err error
	switch key.Value {
	case "command":
		var single bool
		p.Command, single = r.scalars(key, node)
		if single && p.Command != nil {
			p.Command, err = text.ParseCommand(strings.TrimSpace(p.Command[0]))
		}
	case "main":
		values, _ := r.scalars(key, node)
		p.Main, err = ParseSwitch(strings.Join(values, ","))
	case "after":
		p.After, _ = r.scalars(key, node)
	case "env":
		p.Env = r.readEnv(key, node)
	default:
		r.readSetting(p.Settings, key, node, validKeys)
	}
	if err != nil {
		r.fail(key, "bad "+key.Value+": "+err.Error())
	}
}

// readEnv reads a program's env key. As in Compose, it may be a mapping or a list of NAME=value.
func (r *yamlReader) readEnv(key, node *yaml.Node) (entries []string) {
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
	r.eachKey(node, func(name, value *yaml.Node) {
		values, single := r.scalars(name, value)
		if !single || name.Value == "" || strings.Contains(name.Value, "=") {
			r.fail(name, form)
		}
		entries = append(entries, name.Value+"="+strings.Join(values, ""))
	})
	return entries
}
