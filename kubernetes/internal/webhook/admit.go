package webhook

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"log"
	"net/http"
	"slices"
	"time"

	"github.com/google/go-containerregistry/pkg/authn"
	admissionv1 "k8s.io/api/admission/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kjson "k8s.io/apimachinery/pkg/util/json"

	"github.com/candor-init/candor/kubernetes/internal/inject"
	"github.com/candor-init/candor/kubernetes/internal/patch"
	"github.com/candor-init/candor/kubernetes/internal/registry"
	"github.com/candor-init/candor/kubernetes/internal/text"
)

// This file answers the API server about one pod. No answer ever refuses it.

const (
	// patience is less than the chart's timeoutSeconds, so that the webhook can still say why a pod has no candor.
	patience = 4 * time.Second
	// maxReviewBytes is twice the largest object that an API server takes.
	maxReviewBytes = 6 << 20

	// SkippedReason is the reason of the Event for a pod that should have got candor, and did not.
	SkippedReason = "CandorNotInjected"
)

func (w *webhook) serveReview(response http.ResponseWriter, request *http.Request) {
	var review admissionv1.AdmissionReview
	if err := json.NewDecoder(http.MaxBytesReader(response, request.Body, maxReviewBytes)).Decode(&review); err != nil || review.Request == nil {
		http.Error(response, "this is no AdmissionReview; only an API server should call this route", http.StatusBadRequest)
		return
	}
	ctx, cancel := context.WithTimeout(request.Context(), patience)
	defer cancel()
	response.Header().Set("Content-Type", "application/json")
	answer := admissionv1.AdmissionReview{TypeMeta: review.TypeMeta, Response: w.admit(ctx, review.Request)}
	_ = json.NewEncoder(response).Encode(answer) // An API server that has gone admits the pod as it is.
}

func (w *webhook) admit(ctx context.Context, request *admissionv1.AdmissionRequest) *admissionv1.AdmissionResponse {
	answer := &admissionv1.AdmissionResponse{UID: request.UID, Allowed: true}
	if request.Operation != admissionv1.Create || request.Kind.Kind != "Pod" {
		return answer
	}
	pod := &corev1.PodTemplateSpec{}
	err := kjson.Unmarshal(request.Object.Raw, pod)
	if err == nil {
		injected, findings := inject.Inject(pod, w.options(ctx, request.Namespace, &pod.Spec))
		if err = findings.Err(); injected != pod {
			answer.PatchType = new(admissionv1.PatchTypeJSONPatch)
			answer.Patch, _ = json.Marshal(patch.Between(pod, injected)) // Its values are JSON already.
		}
	}
	if err != nil {
		why := text.Line(err.Error())
		answer.Warnings = []string{text.Line("candor was not injected: " + why)}
		if request.DryRun == nil || !*request.DryRun {
			subject := Subject(request.Namespace, &pod.ObjectMeta)
			log.Printf("%s: %s", text.Line(fmt.Sprintf("%s %s/%s", subject.Kind, subject.Namespace, subject.Name)), answer.Warnings[0])
			w.events.Event(subject, corev1.EventTypeWarning, SkippedReason, why)
		}
	}
	return answer
}

// Subject returns what an Event about a pod's admission is attached to. That is its controller, since the pod does not exist yet.
func Subject(namespace string, pod *metav1.ObjectMeta) *corev1.ObjectReference {
	if owner := metav1.GetControllerOfNoCopy(pod); owner != nil {
		return &corev1.ObjectReference{APIVersion: owner.APIVersion, Kind: owner.Kind, Namespace: namespace, Name: owner.Name, UID: owner.UID}
	}
	return &corev1.ObjectReference{APIVersion: "v1", Kind: "Pod", Namespace: namespace, Name: cmp.Or(pod.GenerateName, pod.Name)}
}

func (w *webhook) options(ctx context.Context, namespace string, spec *corev1.PodSpec) inject.Options {
	return inject.Options{
		Image: w.Image, PullSecrets: w.ImagePullSecrets,
		LimitRanges: func() []corev1.LimitRange { return w.limitRangesIn(namespace) },
		ReadImage: func(image string) (inject.ImageCommand, error) {
			key := registry.Key{Image: image, Architecture: spec.NodeSelector[corev1.LabelArchStable]}
			var secrets []corev1.LocalObjectReference
			if len(spec.ImagePullSecrets) > 0 && slices.Contains(w.PullSecretNamespaces, namespace) {
				secrets = spec.ImagePullSecrets
				key.Login = fmt.Sprint(namespace, secrets)
			}
			return w.images.Get(ctx, key, func(ctx context.Context) (inject.ImageCommand, error) {
				logins, err := w.readLogins(ctx, namespace, secrets)
				if err != nil {
					return inject.ImageCommand{}, err
				}
				return w.Registries.Read(ctx, image, key.Architecture, logins...)
			})
		},
	}
}

func (w *webhook) readLogins(ctx context.Context, namespace string, names []corev1.LocalObjectReference) ([]authn.Keychain, error) {
	var secrets []authn.Keychain
	for _, name := range names {
		secret, err := w.client.Secrets(namespace).Get(ctx, name.Name, metav1.GetOptions{})
		if err == nil {
			secrets = append(secrets, registry.PullSecret(*secret))
		} else if !apierrors.IsNotFound(err) && name.Name != "" { // The kubelet, too, goes on without a secret that is missing.
			return nil, fmt.Errorf("%w; check the webhook's Role in this namespace", err)
		}
	}
	return secrets, nil
}
