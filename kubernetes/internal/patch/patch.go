// Package patch expresses the difference between two versions of a pod as a JSON Patch (RFC 6902). The patch touches only what
// differs, so it can be applied to a pod that has fields which this program does not know.
package patch

import (
	"encoding/json"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// Verb is what an operation does.
type Verb string

const (
	Add     Verb = "add" // sets a key, or inserts into a list
	Remove  Verb = "remove"
	Replace Verb = "replace"
)

// Path leads from the pod to a value, by keys and by positions in lists.
type Path []string

// String returns the path as a JSON Pointer.
func (p Path) String() (pointer string) {
	for _, step := range p {
		pointer += "/" + strings.NewReplacer("~", "~0", "/", "~1").Replace(step)
	}
	return pointer
}

func (p Path) MarshalText() ([]byte, error) { return []byte(p.String()), nil }

// Then returns a longer path.
func (p Path) Then(steps ...string) Path { return slices.Concat(p, steps) }

// Operation is one step of a patch.
type Operation struct {
	Verb  Verb            `json:"op"`
	Path  Path            `json:"path"`
	Value json.RawMessage `json:"value,omitempty"`
}

// Between returns the operations that turn one pod into the other.
func Between(before, after *corev1.PodTemplateSpec) []Operation {
	return diff(nil, tree(before), tree(after))
}

// tree returns a pod as the maps, lists and scalars of its JSON.
func tree(pod *corev1.PodTemplateSpec) map[string]any {
	bare := *pod
	bare.ManagedFields = nil                                              // They are as large as the rest, and never differ.
	root, _ := runtime.DefaultUnstructuredConverter.ToUnstructured(&bare) // It fails only for a type that is not Kubernetes' own.
	// Go writes an empty struct where a manifest may have no key at all.
	if metadata, _ := root["metadata"].(map[string]any); len(metadata) == 0 {
		delete(root, "metadata")
	}
	return root
}

func encode(value any) json.RawMessage {
	text, _ := json.Marshal(value) // No part of a tree can fail.
	return text
}

func diff(path Path, before, after any) (operations []Operation) {
	oldMap, wasMap := before.(map[string]any)
	newMap, isMap := after.(map[string]any)
	oldList, wasList := before.([]any)
	newList, isList := after.([]any)
	switch {
	case wasMap && isMap:
		return diffMaps(path, oldMap, newMap)
	case wasList && isList:
		return diffLists(path, oldList, newList)
	case reflect.DeepEqual(before, after):
		return nil
	}
	return []Operation{{Replace, path, encode(after)}}
}

func diffMaps(path Path, before, after map[string]any) (operations []Operation) {
	for _, key := range slices.Sorted(maps.Keys(before)) {
		if _, kept := after[key]; !kept {
			operations = append(operations, Operation{Verb: Remove, Path: path.Then(key)})
		}
	}
	for _, key := range slices.Sorted(maps.Keys(after)) {
		if old, had := before[key]; had {
			operations = append(operations, diff(path.Then(key), old, after[key])...)
		} else {
			operations = append(operations, Operation{Add, path.Then(key), encode(after[key])})
		}
	}
	return operations
}

// diffLists pairs the items that have the same name, or for words the same text, and adds or removes the rest.
func diffLists(path Path, before, after []any) (operations []Operation) {
	for at := 0; len(before)+len(after) > 0; {
		here := path.Then(strconv.Itoa(at))
		switch {
		case len(before) > 0 && len(after) > 0 && identity(before[0]) == identity(after[0]):
			operations = append(operations, diff(here, before[0], after[0])...)
			before, after, at = before[1:], after[1:], at+1
		case len(before) > 0 && !slices.ContainsFunc(after, func(item any) bool { return identity(item) == identity(before[0]) }):
			operations = append(operations, Operation{Verb: Remove, Path: here})
			before = before[1:]
		default:
			operations = append(operations, Operation{Add, here, encode(after[0])})
			after, at = after[1:], at+1
		}
	}
	return operations
}

func identity(item any) any {
	if fields, isMap := item.(map[string]any); isMap {
		return fields["name"]
	}
	return item
}
