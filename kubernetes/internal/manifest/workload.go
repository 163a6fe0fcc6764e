package manifest

import (
	"encoding/json"
	"maps"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/candor-init/candor/kubernetes/internal/inject"
	"github.com/candor-init/candor/kubernetes/internal/patch"
)

// Workload is an object that is a pod, or has the template of one.
type Workload struct {
	Kind string
	metav1.ObjectMeta
	Pod *corev1.PodTemplateSpec

	document *document
	path     patch.Path     // from the document's root to the pod
	fields   map[string]any // the pod as it is written
}

func (w *Workload) String() string { return w.Kind + " " + w.Name }

// emptiesAnnotation remembers each key that was written with an empty value before it was filled, such as `initContainers: []`, which
// charts often leave. It maps the key's path to that value, so that taking candor out gives the original, and not merely its equivalent.
const emptiesAnnotation = "candor/injected-into-empty"

// Change has the workload written with another pod.
func (w *Workload) Change(pod *corev1.PodTemplateSpec) {
	if pod == w.Pod {
		return
	}
	var empties map[string]json.RawMessage
	_ = json.Unmarshal([]byte(w.Pod.Annotations[emptiesAnnotation]), &empties) // If it is damaged, only those keys are lost.
	pod = pod.DeepCopy()
	delete(pod.Annotations, emptiesAnnotation)

	stillFilled := map[string]json.RawMessage{}
	maps.Copy(stillFilled, empties)
	for _, o := range patch.Between(w.Pod, pod) {
		if empty, found := valueAt(w.fields, o.Path); found && o.Verb == patch.Add {
			stillFilled[o.Path.String()] = empty
		} else if o.Verb == patch.Remove {
			delete(stillFilled, o.Path.String())
		}
	}
	if len(stillFilled) > 0 && inject.InstalledImage(&pod.Spec) != "" {
		text, _ := json.Marshal(stillFilled) // The values were read as JSON.
		metav1.SetMetaDataAnnotation(&pod.ObjectMeta, emptiesAnnotation, string(text))
	}
	for _, o := range patch.Between(w.Pod, pod) {
		if empty, found := empties[o.Path.String()]; found && o.Verb == patch.Remove {
			o.Verb, o.Value = patch.Replace, empty
		}
		o.Path = w.path.Then(o.Path...)
		w.document.operations = append(w.document.operations, o)
	}
}

// valueAt returns the value of the key that a path ends in, if it is written at all.
func valueAt(value any, path patch.Path) (text json.RawMessage, found bool) {
	for _, step := range path {
		switch parent := value.(type) {
		case map[string]any:
			value, found = parent[step]
		case []any:
			i, _ := strconv.Atoi(step)
			if value, found = nil, false; i < len(parent) {
				value = parent[i]
			}
		default:
			return nil, false
		}
	}
	text, _ = json.Marshal(value) // It was read as JSON.
	return text, found
}
