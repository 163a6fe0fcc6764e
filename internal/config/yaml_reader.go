package config

import (
	"errors"
	"fmt"
	"slices"

	"go.yaml.in/yaml/v4"
)

const (
	maxExpandedSize = 8 * maxFileSize // the most bytes that a file may have once its YAML aliases (*name) are expanded
	maxDepth        = 20              // how deep mappings and merges may nest; it stops a mapping that merges itself
)

// yamlReader walks a YAML document's nodes, following aliases and merges. It keeps the first error, and then reads nothing more.
type yamlReader struct {
	path         string
	expandedSize int // roughly the bytes read so far, counting an anchor again for each alias
	depth        int // how many calls of eachKey are in progress
	err          error
}

func (r *yamlReader) position(node *yaml.Node) string { return fmt.Sprintf("%s:%d", r.path, node.Line) }

func (r *yamlReader) fail(node *yaml.Node, problem string) {
	if r.err == nil {
		r.err = errors.New(r.position(node) + ": " + problem)
	}
}

// visit returns node, or its target if node is an alias. It enforces maxExpandedSize and maxDepth, and returns nil after any error.
func (r *yamlReader) visit(node *yaml.Node) *yaml.Node {
	const nodeCost = 16 // bytes, so that empty nodes count too
	target := node
	if node.Kind == yaml.AliasNode {
		target = node.Alias
	}
	r.expandedSize += nodeCost + len(target.Value)
	if r.expandedSize > maxExpandedSize || r.depth > maxDepth {
		r.fail(node, "aliases expand the file too far (8 MiB, or 20 levels); write it with fewer")
	}
	if isMisreadAsTagOrAnchor(target) {
		r.fail(node, "a value begins with ! or &, which YAML does not take as text; put it in quotes")
	}
	if r.err != nil {
		return nil
	}
	return target
}

// isMisreadAsTagOrAnchor reports whether YAML took an unquoted value for a tag (!) or an anchor (&), as with the password !s3cret.
func isMisreadAsTagOrAnchor(node *yaml.Node) bool {
	standardTags := []string{"!!str", "!!int", "!!float", "!!bool", "!!null", "!!timestamp", "!!merge"}
	isBareAnchor := node.Anchor != "" && isNull(node) && node.Value == ""
	return node.Kind == yaml.ScalarNode && (!slices.Contains(standardTags, node.ShortTag()) || isBareAnchor)
}

func isNull(node *yaml.Node) bool { return node.ShortTag() == "!!null" }

// eachKey calls each for a mapping's own keys, and then for the merged (<<) keys that the mapping does not override.
func (r *yamlReader) eachKey(node *yaml.Node, each func(key, value *yaml.Node)) {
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
		r.eachKey(other, func(key, value *yaml.Node) {
			if !seen[key.Value] {
				seen[key.Value] = true
				each(key, value)
			}
		})
	}
}

// scalars reads node, the value of key, which may be one scalar or a sequence of them. single says that it was no sequence.
func (r *yamlReader) scalars(key, node *yaml.Node) (values []string, single bool) {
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
