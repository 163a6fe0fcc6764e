package inject

import (
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// This file makes the edits, once it is known which containers get candor. remove.go undoes them.

const stateDir = "/var/lib/candor" // where candor keeps its history, if that directory exists

// recipe says how candor gets into a container. The zero value puts it in front of the command, with no settings.
type recipe struct {
	// replace is the path of the image's tini or supervisord, for one that a script starts. candor is mounted over that file.
	replace string
	// keepCommand means that the command ends up as that file, so candor need not go in front.
	keepCommand bool
	settings    settings
}

func change(pod *corev1.PodTemplateSpec, targets []target, wishes wishes, options Options) error {
	spec := &pod.Spec
	if err := checkPod(spec, options); err != nil {
		return err
	}
	record := record{}
	for _, t := range targets {
		given, err := t.allSettings(wishes.settings)
		if err != nil {
			return err
		}
		undo := undo{Env: map[string]string{}}
		if undo.Port, err = declarePort(spec, t.Container, given["listen"]); err != nil {
			return err
		}
		delete(wishes.settings, "listen") // A pod's containers share their ports, so only the first may have it.
		for _, name := range slices.Sorted(maps.Keys(given)) {
			t.Env = append(t.Env, corev1.EnvVar{Name: name.variable(), Value: escape(given[name])})
			undo.Env[name.variable()] = escape(given[name])
		}
		if err := t.mount(); err != nil {
			return err
		}
		if !t.keepCommand {
			t.wrap(&undo)
		}
		record[t.Name] = undo
	}

	// The installer comes after the pod's own init containers, since operators expect theirs first, but before a sidecar that needs it.
	at := slices.IndexFunc(spec.InitContainers, func(c corev1.Container) bool { return Mounted(&c) })
	if at < 0 {
		at = len(spec.InitContainers)
	}
	spec.InitContainers = slices.Insert(spec.InitContainers, at, installer(targets[0].Container, options))
	spec.Volumes = append(spec.Volumes, corev1.Volume{Name: volumeName, VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}})
	metav1.SetMetaDataLabel(&pod.ObjectMeta, injectedLabel, "true")
	metav1.SetMetaDataAnnotation(&pod.ObjectMeta, recordAnnotation, record.String())
	return nil
}

// checkPod finds what would make the pod invalid, or keep it from starting.
func checkPod(spec *corev1.PodSpec, options Options) error {
	if slices.ContainsFunc(spec.Volumes, isOurVolume) || slices.ContainsFunc(slices.Concat(spec.InitContainers, spec.Containers), isInstaller) {
		return fmt.Errorf("the pod already has a volume %s or a container %s; rename that", volumeName, installerName)
	}
	opensImage := func(secret corev1.LocalObjectReference) bool {
		return slices.Contains(options.PullSecrets, secret.Name)
	}
	if len(options.PullSecrets) > 0 && !slices.ContainsFunc(spec.ImagePullSecrets, opensImage) {
		return fmt.Errorf("the pod could not pull %s; copy the pull secret %s into its namespace, and add it to the imagePullSecrets "+
			"of the pod or its service account", options.Image, options.PullSecrets[0])
	}
	return nil
}

func isOurVolume(v corev1.Volume) bool    { return v.Name == volumeName }
func isInstaller(c corev1.Container) bool { return c.Name == installerName }

// Mounted reports whether a container has been injected.
func Mounted(c *corev1.Container) bool {
	return slices.ContainsFunc(c.VolumeMounts, func(m corev1.VolumeMount) bool { return m.Name == volumeName && m.MountPath == binaryPath })
}

// InstalledImage returns the image from which a pod gets candor, or "".
func InstalledImage(spec *corev1.PodSpec) string {
	if i := slices.IndexFunc(spec.InitContainers, isInstaller); i >= 0 {
		return spec.InitContainers[i].Image
	}
	return ""
}

// mount adds candor's binary, and a directory for its history unless the container has a volume there.
func (t target) mount() error {
	for _, file := range []string{binaryPath, t.replace} {
		if file == "" {
			continue
		}
		// The runtime cannot create a mount point in a volume that is read-only, and the container would not start.
		if volume := t.volumeAt(file); volume != "" {
			return fmt.Errorf("the volume at %s is in the way of %s; move it, or build candor into the image", volume, file)
		}
		t.VolumeMounts = append(t.VolumeMounts, corev1.VolumeMount{Name: volumeName, MountPath: file, SubPath: "candor", ReadOnly: true})
	}
	if t.volumeAt(stateDir) == "" {
		t.VolumeMounts = append(t.VolumeMounts, corev1.VolumeMount{Name: volumeName, MountPath: stateDir, SubPath: "state-" + t.Name})
	}
	return nil
}

// volumeAt returns the path of a volume that is at or above file, or "".
func (t target) volumeAt(file string) string {
	for _, m := range t.VolumeMounts {
		if within(file, m.MountPath) {
			return m.MountPath
		}
	}
	for _, d := range t.VolumeDevices {
		if within(file, d.DevicePath) {
			return d.DevicePath
		}
	}
	return ""
}

func within(file, dir string) bool {
	return strings.HasPrefix(path.Join("/", file)+"/", strings.TrimSuffix(path.Join("/", dir), "/")+"/")
}
