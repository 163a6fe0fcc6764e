// Package manifest changes the pods in a stream of Kubernetes manifests. A document with nothing to change comes out byte for byte,
// and the others keep their comments, their order of keys and any field that this program does not know.
package manifest

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	kjson "k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/yaml"

	"github.com/candor-init/candor/kubernetes/internal/patch"
)

const maxBytes = 64 << 20

// Stream is the manifests of one file.
type Stream struct {
	documents   []document
	Workloads   []*Workload
	LimitRanges []corev1.LimitRange
}

type document struct {
	separator  []byte // the line "---" before it, if there is one
	text       []byte
	line       int               // where the text starts
	operations []patch.Operation // from the document's root
}

// podPaths says where each kind of object has its pod. The last three are Argo's, OpenShift's and OpenKruise's.
var podPaths = map[string]patch.Path{
	"Pod": {}, "PodTemplate": {"template"}, "CronJob": {"spec", "jobTemplate", "spec", "template"},
	"Deployment": inSpec, "StatefulSet": inSpec, "DaemonSet": inSpec, "ReplicaSet": inSpec, "ReplicationController": inSpec, "Job": inSpec,
	"Rollout": inSpec, "DeploymentConfig": inSpec, "CloneSet": inSpec,
}

var (
	inSpec    = patch.Path{"spec", "template"}
	separator = regexp.MustCompile(`(?m)^---[ \t]*(#.*)?\r?(\n|\z)`)
)

// Read takes YAML or JSON as kubectl does: in UTF-8, or in UTF-16 with a byte order mark.
func Read(input io.Reader) (*Stream, error) {
	text, err := io.ReadAll(io.LimitReader(transform.NewReader(input, unicode.BOMOverride(transform.Nop)), maxBytes+1))
	if err != nil {
		return nil, err
	} else if len(text) > maxBytes {
		return nil, fmt.Errorf("it is larger than %d MiB; split it", maxBytes>>20)
	}
	s := &Stream{documents: split(text)}
	line := 1
	for i, d := range s.documents {
		line += bytes.Count(d.separator, []byte("\n"))
		s.documents[i].line = line
		if err := s.readDocument(&s.documents[i]); err != nil {
			return nil, fmt.Errorf("the document that starts at line %d is no manifest: %w; correct it", line, err)
		}
		line += bytes.Count(d.text, []byte("\n"))
	}
	return s, nil
}

// split cuts a stream into pieces that add up to it again.
func split(text []byte) (documents []document) {
	if values := jsonValues(text); values != nil {
		return values
	}
	start, before := 0, []byte(nil)
	for _, at := range separator.FindAllIndex(text, -1) {
		documents = append(documents, document{separator: before, text: text[start:at[0]]})
		start, before = at[1], text[at[0]:at[1]]
	}
	return append(documents, document{separator: before, text: text[start:]})
}

// jsonValues splits one JSON value from the next, as jq prints them. It returns nil for any other text.
func jsonValues(text []byte) (documents []document) {
	decoder := json.NewDecoder(bytes.NewReader(text))
	for start := int64(0); ; start = decoder.InputOffset() {
		if err := decoder.Decode(new(json.RawMessage)); errors.Is(err, io.EOF) {
			return append(documents, document{text: text[start:]})
		} else if err != nil {
			return nil
		}
		documents = append(documents, document{text: text[start:decoder.InputOffset()]})
	}
}

// startsAnother matches "--- VALUE", and a value after "...". The YAML parser would read only what comes before.
var startsAnother = regexp.MustCompile(`(?m)^---\s|^\.\.\.\s(\s|#.*\n)*[^\s#]`)

func (s *Stream) readDocument(d *document) error {
	if startsAnother.Match(d.text) {
		return errors.New("it runs into another, which has no line with only --- before it")
	}
	text, err := d.text, error(nil)
	if !json.Valid(text) {
		if text, err = yaml.YAMLToJSON(text); err != nil {
			return err
		}
	}
	var object map[string]any
	if kjson.Unmarshal(text, &object) != nil {
		return errors.New("it is not an object with keys")
	}
	return s.readObject(d, nil, object)
}

func (s *Stream) readObject(d *document, at patch.Path, fields map[string]any) error {
	object := unstructured.Unstructured{Object: fields}
	kind := object.GetKind()
	// kubectl prints a List, and kustomize hands a ResourceList to a function.
	if items, hasItems := fields["items"].([]any); hasItems && strings.HasSuffix(kind, "List") {
		for i, item := range items {
			fields, _ := item.(map[string]any)
			if err := s.readObject(d, at.Then("items", strconv.Itoa(i)), fields); err != nil {
				return err
			}
		}
		return nil
	}
	if kind == "" && len(fields) > 0 {
		return errors.New("it has no kind")
	}
	if kind == "LimitRange" {
		s.LimitRanges = append(s.LimitRanges, corev1.LimitRange{})
		return decode(fields, &s.LimitRanges[len(s.LimitRanges)-1])
	}
	path, hasPod := podPaths[kind]
	value, _, _ := unstructured.NestedFieldNoCopy(fields, path...)
	pod, isMap := value.(map[string]any)
	if !hasPod || !isMap {
		return nil
	}
	w := &Workload{
		Kind: kind, document: d, path: at.Then(path...), fields: pod, Pod: &corev1.PodTemplateSpec{},
		ObjectMeta: metav1.ObjectMeta{
			Name: object.GetName(), Namespace: object.GetNamespace(), Labels: object.GetLabels(), Annotations: object.GetAnnotations(),
		},
	}
	if err := decode(pod, w.Pod); err != nil {
		return fmt.Errorf("%s: %w", w, err)
	}
	s.Workloads = append(s.Workloads, w)
	return nil
}

func decode[T any](fields map[string]any, into *T) error {
	text, err := json.Marshal(fields)
	if err != nil {
		return err
	}
	return kjson.Unmarshal(text, into)
}

// Bytes returns the manifests, with the changes that their workloads have been given.
func (s *Stream) Bytes() ([]byte, error) {
	var out []byte
	for _, d := range s.documents {
		text, err := d.patched()
		if err != nil {
			return nil, fmt.Errorf("cannot write back the document that starts at line %d: %w; give it as JSON", d.line, err)
		}
		out = append(append(out, d.separator...), text...)
	}
	return out, nil
}
