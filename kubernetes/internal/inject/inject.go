// Package inject decides how a pod changes so that its databases run under candor, and how it changes back. `kubectl candor inject`,
// the webhook and `kubectl candor list` all go by [Inject]. It does no I/O: what it needs to know beyond the pod comes from [Options].
//
// An init container copies candor into an emptyDir. Each database container mounts that file, and gets it in front of its command.
package inject

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// The names that users write, or see in an injected pod.
const (
	// Label is "enabled" on a namespace whose pods the webhook injects, and "disabled" on a pod that is to be left alone.
	Label    = "candor"
	Enabled  = "enabled"
	Disabled = "disabled"

	injectedLabel        = "candor-injected"
	annotationPrefix     = "candor/"
	containersAnnotation = annotationPrefix + "containers"
	installerName        = "install-candor"
	volumeName           = "candor"
	binaryPath           = "/usr/bin/candor"
)

// ImageCommand is what an image runs when its container has neither command nor args.
type ImageCommand struct {
	Entrypoint []string `json:"entrypoint,omitempty"`
	Cmd        []string `json:"cmd,omitempty"`
}

// Options is what Inject needs to know beyond the pod. It calls the functions only for a pod that seems to have a database.
type Options struct {
	Image string // has candor at /candor, and a USER that is a number other than 0
	// PullSecrets is not empty if Image is private. A pod then has to name one of these secrets.
	PullSecrets []string
	ReadImage   func(image string) (ImageCommand, error)
	LimitRanges func() []corev1.LimitRange // those of the pod's namespace
}

// Outcome is what became of one container.
type Outcome int

const (
	Added      Outcome = iota // it gets candor
	Present                   // it runs candor already
	Skipped                   // it is left alone on purpose
	Unreadable                // it needs its image's ENTRYPOINT, which cannot be read
	Refused                   // it should get candor and cannot, or the pod's annotations are wrong
)

// Finding is the outcome for a container that is a database, or has a database's image. Other containers get none.
type Finding struct {
	Container string // empty for a fault of a pod that has no such container
	Outcome   Outcome
	Why       string // why it gets no candor, and what to do about that
}

// Findings are those of one pod.
type Findings []Finding

// Err tells of each container that should have got candor, and did not.
func (findings Findings) Err() error {
	var faults []string
	for _, f := range findings {
		if f.Outcome == Unreadable || f.Outcome == Refused {
			faults = append(faults, strings.TrimPrefix("container "+f.Container+": "+f.Why, "container : "))
		}
	}
	if faults == nil {
		return nil
	}
	return errors.New(strings.Join(faults, ". "))
}

// target is a container that gets candor.
type target struct {
	*corev1.Container
	database *database // nil if unknown
	image    ImageCommand
	recipe
}

// Inject returns the pod with candor in its database containers. That is the same pointer if it has none that needs candor, or if
// the findings have an error: a pod is never changed by half.
func Inject(original *corev1.PodTemplateSpec, options Options) (*corev1.PodTemplateSpec, Findings) {
	pod := original.DeepCopy()
	wishes, err := readWishes(pod)
	var (
		targets  []target
		findings Findings
	)
	for _, c := range longRunning(&pod.Spec) {
		if t, finding, relevant := examine(pod, c, slices.Contains(wishes.containers, c.Name), options); relevant {
			findings = append(findings, finding)
			if finding.Outcome == Added {
				targets = append(targets, t)
			}
		}
	}
	if err == nil && targets != nil {
		err = change(pod, targets, wishes, options)
	}
	if err != nil && keptOut(pod) == "" {
		findings = findings.refuse(err)
	}
	if targets == nil || findings.Err() != nil {
		return original, findings
	}
	return pod, findings
}

// refuse applies a fault of the whole pod to the containers that were to get candor.
func (findings Findings) refuse(fault error) Findings {
	applied := false
	for i, f := range findings {
		if f.Outcome == Added || f.Outcome == Unreadable {
			findings[i], applied = Finding{f.Container, Refused, fault.Error()}, true
		}
	}
	if !applied {
		return append(findings, Finding{Outcome: Refused, Why: fault.Error()})
	}
	return findings
}

// longRunning returns a pod's containers, and then its sidecars, which are init containers that keep running.
func longRunning(spec *corev1.PodSpec) (all []*corev1.Container) {
	for i := range spec.Containers {
		all = append(all, &spec.Containers[i])
	}
	for i, c := range spec.InitContainers {
		if c.RestartPolicy != nil && *c.RestartPolicy == corev1.ContainerRestartPolicyAlways {
			all = append(all, &spec.InitContainers[i])
		}
	}
	return all
}

// examine decides whether a container gets candor. named means that the pod's annotation asks for that.
func examine(pod *corev1.PodTemplateSpec, c *corev1.Container, named bool, options Options) (t target, _ Finding, relevant bool) {
	found := func(outcome Outcome, why string) (target, Finding, bool) {
		return t, Finding{c.Name, outcome, why}, true
	}
	const noServer = "it has a database's image, but no server shows in its command; if it has one, name it in the annotation " + containersAnnotation

	t.Container = c
	row := operatorRow(pod, c)
	switch {
	case Mounted(c) || runsCandor(slices.Concat(c.Command, c.Args)):
		return found(Present, "")
	case row == nil && !named && !t.mayServe(&pod.Spec):
		if db, _ := namedAfter(c); db == nil {
			return t, Finding{}, false
		}
		return found(Skipped, noServer)
	case keptOut(pod) != "":
		return found(Skipped, keptOut(pod))
	case row != nil && row.skip != "" && !named:
		return found(Skipped, row.skip)
	case row != nil && row.skip == "":
		t.recipe = row.recipe
		t.keepCommand = row.keepCommand && len(c.Command) == 0 // A command of the user's own may never reach the init.
	}

	if len(c.Command) == 0 && !t.keepCommand {
		var err error
		if t.image, err = options.ReadImage(c.Image); err != nil {
			return found(Unreadable, fmt.Sprintf("it has no command, and the ENTRYPOINT of %s cannot be read: %v; "+
				"or give the container that ENTRYPOINT as its command", c.Image, err))
		}
	}
	line := t.commandLine()
	if runsCandor(line) {
		return found(Present, "")
	}
	if len(line) == 0 && !t.keepCommand {
		return found(Refused, "neither it nor its image has a command; give it one")
	}
	if row == nil {
		if t.database, t.recipe = t.recognise(&pod.Spec); t.database == nil && !named {
			return found(Skipped, noServer)
		}
	}
	return found(Added, "")
}

// keptOut says why no container of a pod may get candor, or returns "".
func keptOut(pod *corev1.PodTemplateSpec) string {
	_, isMirror := pod.Annotations[corev1.MirrorPodAnnotationKey]
	switch {
	case pod.Labels[Label] == Disabled:
		return "the pod is labelled " + Label + "=" + Disabled
	case pod.Spec.OS != nil && pod.Spec.OS.Name != corev1.Linux, pod.Spec.NodeSelector[corev1.LabelOSStable] == string(corev1.Windows):
		return "candor runs only on Linux"
	case isMirror:
		return "it is a static pod, which the kubelet runs from a file; use kubectl candor inject on that file"
	}
	return ""
}
