package inject

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
)

// installer returns the init container that copies candor into the pod. It is modelled on a container that it serves, so that it
// passes whichever quota, limit range or rule for users that container passes.
func installer(served *corev1.Container, options Options) corev1.Container {
	security := &corev1.SecurityContext{
		AllowPrivilegeEscalation: new(false),
		ReadOnlyRootFilesystem:   new(true),
		Capabilities:             &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}},
		SeccompProfile:           &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault},
	}
	if own := served.SecurityContext; own != nil {
		security.RunAsUser, security.RunAsGroup, security.RunAsNonRoot = own.RunAsUser, own.RunAsGroup, own.RunAsNonRoot
	}
	return corev1.Container{
		Name:  installerName,
		Image: options.Image,
		// A database must be able to start while candor's registry is down, whatever the image's tag.
		ImagePullPolicy: corev1.PullIfNotPresent,
		Command:         []string{"/candor", "install", "/opt/candor/candor"},
		VolumeMounts:    []corev1.VolumeMount{{Name: volumeName, MountPath: "/opt/candor"}},
		Resources:       installerResources(served.Resources, options.LimitRanges()),
		SecurityContext: security,
	}
}

// installerResources has a request or a limit wherever the served container has one. That keeps the pod's QoS class, satisfies a quota,
// and leaves a LimitRange no default to add. The amounts are small, because a node counts a pod's largest init container for as long
// as the pod lives: with the served container's own, a resize could never shrink the pod.
func installerResources(served corev1.ResourceRequirements, limitRanges []corev1.LimitRange) corev1.ResourceRequirements {
	enough := corev1.ResourceList{
		corev1.ResourceCPU: resource.MustParse("100m"), corev1.ResourceMemory: resource.MustParse("64Mi"),
		corev1.ResourceEphemeralStorage: resource.MustParse("64Mi"),
	}
	// A manifest has yet to get its defaults. These are the API server's rules for them.
	requests, limits := firstOf(served.Requests, served.Limits), served.Limits
	for _, limitRange := range limitRanges {
		for _, item := range limitRange.Spec.Limits {
			if item.Type != corev1.LimitTypeContainer {
				continue
			}
			requests, limits = firstOf(requests, item.DefaultRequest, item.Default, item.Max, item.Min), firstOf(limits, item.Default, item.Max)
			for name, amount := range enough {
				if least := item.Min[name]; least.Cmp(amount) > 0 {
					enough[name] = least
				}
			}
		}
	}
	shrink := func(own corev1.ResourceList) corev1.ResourceList {
		small := corev1.ResourceList{}
		for name, amount := range enough {
			if given, isSet := own[name]; isSet && given.Cmp(amount) < 0 {
				small[name] = given
			} else if isSet {
				small[name] = amount
			}
		}
		return small
	}
	return corev1.ResourceRequirements{Requests: shrink(requests), Limits: shrink(limits)}
}

// firstOf takes each resource from the first list that has it.
func firstOf(lists ...corev1.ResourceList) corev1.ResourceList {
	merged := corev1.ResourceList{}
	for _, list := range slices.Backward(lists) {
		maps.Copy(merged, list)
	}
	return merged
}
