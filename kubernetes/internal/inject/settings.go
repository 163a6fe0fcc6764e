package inject

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// This file reads what a pod's labels and annotations ask for, and works out a container's CANDOR_* variables.

// setting is the name of one of candor's flags, without the dashes in front.
type setting string

func (s setting) variable() string {
	return "CANDOR_" + strings.ToUpper(strings.ReplaceAll(string(s), "-", "_"))
}

type settings map[setting]string

// with returns a copy in which the others win.
func (s settings) with(others settings) settings {
	merged := settings{}
	maps.Copy(merged, s)
	maps.Copy(merged, others)
	return merged
}

// wishes are what a pod's annotations ask for.
type wishes struct {
	containers []string // are to get candor, recognised or not
	settings   settings
}

// readWishes returns the first fault that it finds, along with all that it could read.
func readWishes(pod *corev1.PodTemplateSpec) (w wishes, fault error) {
	fail := func(err error) { fault = cmp.Or(fault, err) }
	if value, found := pod.Labels[Label]; found && value != Enabled && value != Disabled {
		fail(fmt.Errorf("the label %s=%s means nothing; to keep the pod out, write %[1]s=%[3]s", Label, value, Disabled))
	}
	w.settings = settings{}
	for _, key := range slices.Sorted(maps.Keys(pod.Annotations)) {
		value := strings.TrimSpace(pod.Annotations[key])
		spelt, isOurs := strings.CutPrefix(key, annotationPrefix)
		name := setting(strings.ToLower(strings.ReplaceAll(spelt, "_", "-")))
		form, known := forms[name]
		switch {
		case key == Label:
			fail(fmt.Errorf("%s is a label and not an annotation; move it to the pod's labels", key))
		case !isOurs || isRecord(key):
		case annotationPrefix+name == containersAnnotation:
			w.containers = strings.FieldsFunc(value, func(r rune) bool { return r == ',' || r <= ' ' })
		case !known:
			fail(fmt.Errorf("the annotation %s names no setting; correct it to %s, or to %sNAME for one of the flags in candor --help",
				key, containersAnnotation, annotationPrefix))
		case value != "" && !form.pattern.MatchString(value):
			fail(fmt.Errorf("the annotation %s has a value that candor may refuse; write %s", key, form.advice))
		case value != "":
			w.settings[name] = value
		}
	}
	for _, name := range w.containers {
		if !slices.ContainsFunc(longRunning(&pod.Spec), func(c *corev1.Container) bool { return c.Name == name }) {
			fail(fmt.Errorf("the annotation %s names %q, which is none of the pod's containers; correct it", containersAnnotation, name))
		}
	}
	return w, fault
}

// CheckOwner finds a label or an annotation that is on a StatefulSet or the like, where it does nothing, and not on its pod.
func CheckOwner(owner *metav1.ObjectMeta, pod *corev1.PodTemplateSpec) error {
	if owner.Labels[Label] == Disabled && pod.Labels[Label] != Disabled {
		return fmt.Errorf("the label %s=%s is not on its pod template; put it there", Label, Disabled)
	}
	for _, key := range slices.Sorted(maps.Keys(owner.Annotations)) {
		if _, onPod := pod.Annotations[key]; !onPod && strings.HasPrefix(key, annotationPrefix) && !isRecord(key) {
			return fmt.Errorf("the annotation %s is not on its pod template; put it there", key)
		}
	}
	return nil
}

// allSettings returns the settings that a container is to get. Its own variables beat the annotations, which beat the recipe.
func (t target) allSettings(wished settings) (settings, error) {
	all := t.settings.with(nil)
	if all["live"] == livenessURL {
		all["live"] = livenessURLOf(t.Container)
	}
	// The kubelet falls back on the log only if there is no message, and candor always leaves one.
	if t.TerminationMessagePolicy == corev1.TerminationMessageFallbackToLogsOnError {
		all["quote"] = "tail"
	}
	if t.TerminationMessagePath != corev1.TerminationMessagePathDefault {
		all["termination-log"] = t.TerminationMessagePath
	}
	all = all.with(wished)

	own := settings{}
	for name := range forms {
		if i := slices.IndexFunc(t.Env, func(v corev1.EnvVar) bool { return v.Name == name.variable() }); i >= 0 {
			own[name] = cmp.Or(t.Env[i].Value, "from elsewhere")
		}
	}
	// These two need a preset. candor may well infer it, but would refuse to start if it did not.
	if t.database != nil && wished["db-address"]+wished["require-setup"] != "" {
		all["preset"] = cmp.Or(all["preset"], t.database.preset)
	}
	if err := checkTogether(wished, all.with(own)); err != nil {
		return nil, err
	}
	maps.DeleteFunc(all, func(name setting, value string) bool { return value == "" || own[name] != "" })
	return all, nil
}
