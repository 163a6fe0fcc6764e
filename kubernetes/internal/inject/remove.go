package inject

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// recordAnnotation holds a record, in JSON. Manifests keep it, so later releases have to read what this one writes.
const recordAnnotation = annotationPrefix + "injected"

// isRecord reports whether an annotation is the record, or one that begins like it, as kubectl-candor's own notes do.
func isRecord(key string) bool { return strings.HasPrefix(key, recordAnnotation) }

// record tells Remove what it could not tell from the pod itself, by the name of the container.
type record map[string]undo

type undo struct {
	ImageCommand                   // as it was copied into command and args
	Init         string            `json:"init,omitempty"` // the first word of the command line, where candor took its place
	Env          map[string]string `json:"env,omitempty"`  // the variables that were added
	Port         bool              `json:"port,omitempty"`
}

func (r record) String() string {
	text, _ := json.Marshal(r) // Strings cannot fail.
	return string(text)
}

// Remove returns the pod as it was before Inject, with whatever has been edited since. That is the same pointer if it was never injected.
func Remove(injected *corev1.PodTemplateSpec) (*corev1.PodTemplateSpec, error) {
	text, found := injected.Annotations[recordAnnotation]
	if !found {
		return injected, nil
	}
	var record record
	if err := json.Unmarshal([]byte(text), &record); err != nil {
		return nil, fmt.Errorf("the annotation %s has been damaged (%w); restore it, or take candor out by hand", recordAnnotation, err)
	}
	pod := injected.DeepCopy()
	for _, c := range longRunning(&pod.Spec) {
		undo, known := record[c.Name]
		if !known && Mounted(c) {
			return nil, fmt.Errorf("the container %s was renamed after it got candor; rename it in the annotation %s too", c.Name, recordAnnotation)
		} else if known {
			undo.apply(c)
		}
	}
	pod.Spec.InitContainers = slices.DeleteFunc(pod.Spec.InitContainers, isInstaller)
	pod.Spec.Volumes = slices.DeleteFunc(pod.Spec.Volumes, isOurVolume)
	delete(pod.Labels, injectedLabel)
	delete(pod.Annotations, recordAnnotation)
	return pod, nil
}

func (u undo) apply(c *corev1.Container) {
	c.Env = slices.DeleteFunc(c.Env, func(v corev1.EnvVar) bool { return v.Value != "" && u.Env[v.Name] == v.Value })
	c.Ports = slices.DeleteFunc(c.Ports, func(p corev1.ContainerPort) bool { return u.Port && p.Name == portName })
	c.VolumeMounts = slices.DeleteFunc(c.VolumeMounts, func(m corev1.VolumeMount) bool { return m.Name == volumeName })

	if len(c.Command) == 0 || c.Command[0] != binaryPath {
		return
	}
	c.Command = c.Command[1:]
	if len(c.Command) > 0 && c.Command[0] == "--" {
		c.Command = c.Command[1:]
	} else if u.Init != "" && len(c.Command)+len(c.Args) > 0 {
		*firstWord(c) = u.Init
	}
	// What was copied from the image stays if it has been edited. So does the CMD beside such a command, which would hide it.
	if slices.Equal(c.Command, u.Entrypoint) {
		c.Command = nil
		if slices.Equal(c.Args, u.Cmd) {
			c.Args = nil
		}
	}
}
