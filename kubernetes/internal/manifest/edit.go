package manifest

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	kjson "k8s.io/apimachinery/pkg/util/json"
	kyaml "sigs.k8s.io/kustomize/kyaml/yaml"
	"sigs.k8s.io/yaml"

	"github.com/candor-init/candor/kubernetes/internal/patch"
)

// This file applies a patch to the text of one document.

func (d document) patched() ([]byte, error) {
	if len(d.operations) == 0 {
		return d.text, nil
	}
	edit := patchYAML
	if json.Valid(d.text) {
		edit = patchJSON
	}
	text, err := edit(bytes.ReplaceAll(d.text, []byte("\r\n"), []byte("\n")), d.operations)
	if bytes.Contains(d.text, []byte("\r\n")) {
		text = bytes.ReplaceAll(text, []byte("\n"), []byte("\r\n"))
	}
	return text, err
}

func patchJSON(text []byte, operations []patch.Operation) ([]byte, error) {
	encoded, _ := json.Marshal(operations) // Their values are JSON already.
	decoded, err := jsonpatch.DecodePatch(encoded)
	if err != nil {
		return nil, err
	}
	return decoded.ApplyIndent(text, "    ")
}

func patchYAML(text []byte, operations []patch.Operation) ([]byte, error) {
	var document kyaml.Node
	if err := kyaml.Unmarshal(text, &document); err != nil {
		return nil, err
	}
	// An edit to a list that two containers share by an anchor would reach both.
	root := kyaml.NewRNode(document.Content[0])
	if err := root.DeAnchor(); err != nil {
		return nil, err
	}
	document.Content[0] = root.YNode()
	for _, o := range operations {
		if err := apply(root.YNode(), o); err != nil {
			return nil, err
		}
	}
	restyle(&document, false)
	indent := kyaml.SequenceIndentStyle(kyaml.DeriveSeqIndentStyle(string(text)))
	edited, err := kyaml.MarshalWithOptions(&document, &kyaml.EncoderOptions{SeqIndent: indent})
	if err != nil {
		return nil, err
	}
	return edited, verify(text, edited, operations)
}

// restyle changes the styles that the library writes wrongly. It adds a line to text that is folded, or that ends in a blank line, and
// in braces it writes a missing value as an empty string.
func restyle(node *kyaml.Node, inBraces bool) {
	switch {
	case strings.HasSuffix(node.Value, "\n\n"):
		node.Style = kyaml.DoubleQuotedStyle
	case node.Style&kyaml.FoldedStyle != 0:
		node.Style = kyaml.LiteralStyle
	case inBraces && node.Tag == kyaml.NodeTagNull && node.Value == "":
		node.Value = "null"
	}
	for _, child := range node.Content {
		restyle(child, inBraces || node.Style&kyaml.FlowStyle != 0)
	}
}

// verify makes sure that kubectl, which has another YAML library, will see no other change than the patch.
func verify(original, edited []byte, operations []patch.Operation) error {
	before, _ := yaml.YAMLToJSON(original) // It has been read once.
	want, err := patchJSON(before, operations)
	if err != nil {
		return err
	}
	if got, err := yaml.YAMLToJSON(edited); err != nil || !sameJSON(want, got) {
		return errors.New("its YAML would change its meaning")
	}
	return nil
}

func sameJSON(a, b []byte) bool {
	var first, second any
	return kjson.Unmarshal(a, &first) == nil && kjson.Unmarshal(b, &second) == nil && reflect.DeepEqual(first, second)
}

func apply(parent *kyaml.Node, o patch.Operation) error {
	last := len(o.Path) - 1
	for _, step := range o.Path[:last] {
		at := position(parent, step)
		if at >= len(parent.Content) {
			return fmt.Errorf("there is no %s", o.Path)
		}
		parent = parent.Content[at]
	}
	at, isKey := position(parent, o.Path[last]), parent.Kind == kyaml.MappingNode
	exists := at < len(parent.Content)
	if !exists && o.Verb != patch.Add {
		return fmt.Errorf("there is no %s", o.Path)
	}
	switch {
	case o.Verb == patch.Remove && isKey:
		parent.Content = slices.Delete(parent.Content, at-1, at+1)
	case o.Verb == patch.Remove:
		old := parent.Content[at]
		if parent.Content = slices.Delete(parent.Content, at, at+1); len(parent.Content) > 0 {
			keepComments(old, parent.Content[min(at, len(parent.Content)-1)])
		}
	case o.Verb == patch.Add && !isKey:
		parent.Content = slices.Insert(parent.Content, at, nodeOf(o.Value))
	case exists:
		old := parent.Content[at]
		if parent.Content[at] = nodeOf(o.Value); isKey {
			keepComments(old, parent.Content[at-1])
		}
	default:
		parent.Content = append(parent.Content, kyaml.NewStringRNode(o.Path[last]).YNode(), nodeOf(o.Value))
	}
	return nil
}

// keepComments moves the comments of a node that goes to above one that stays.
func keepComments(gone, heir *kyaml.Node) {
	comments := slices.DeleteFunc([]string{gone.HeadComment, gone.LineComment, heir.HeadComment}, func(c string) bool { return c == "" })
	heir.HeadComment = strings.Join(comments, "\n")
}

// position returns where in a list's or a map's content a step leads, or the content's length. Of a repeated key, the last counts.
func position(parent *kyaml.Node, step string) int {
	if parent.Kind == kyaml.SequenceNode {
		i, _ := strconv.Atoi(step)
		return min(i, len(parent.Content))
	}
	for i := len(parent.Content) - 2; i >= 0; i -= 2 {
		if parent.Content[i].Value == step {
			return i + 1
		}
	}
	return len(parent.Content)
}

// nodeOf has the library choose each scalar's style, which quotes a string such as "on" that kubectl would take for a boolean.
func nodeOf(text json.RawMessage) *kyaml.Node {
	var (
		value any
		node  kyaml.Node
	)
	_ = kjson.Unmarshal(text, &value) // It was written as JSON,
	_ = node.Encode(value)            // and whatever JSON has, YAML has.
	return &node
}
