package main

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/cli-runtime/pkg/genericclioptions"
)

// limitRanges finds, for inject, the LimitRanges that may hold for a pod. They only raise the small resources of candor's init
// container, so one too many does no harm, and there need be no cluster.
type limitRanges struct {
	flags       *genericclioptions.ConfigFlags
	inFiles     []corev1.LimitRange
	inCluster   map[string][]corev1.LimitRange // by namespace
	unreachable bool
}

// in takes an empty namespace for the one that kubectl would use.
func (l *limitRanges) in(cmd *cobra.Command, namespace string) []corev1.LimitRange {
	loader := l.flags.ToRawKubeConfigLoader()
	usual, _, _ := loader.Namespace() // After an error here, there is no cluster either.
	config, _ := loader.RawConfig()
	hasCluster := config.CurrentContext+*l.flags.Context+*l.flags.APIServer != ""
	namespace = cmp.Or(namespace, usual)
	if _, asked := l.inCluster[namespace]; hasCluster && !asked && !l.unreachable {
		var err error
		if l.inCluster[namespace], err = l.ask(cmd.Context(), namespace); err != nil {
			note(cmd, "LimitRanges could not be read. If one has a minimum above 100m or 64Mi, give it with another -f. The cause: "+err.Error())
			l.unreachable = true
		}
	}
	isElsewhere := func(r corev1.LimitRange) bool {
		return r.Namespace != "" && namespace != "" && r.Namespace != namespace
	}
	return append(slices.DeleteFunc(slices.Clone(l.inFiles), isElsewhere), l.inCluster[namespace]...)
}

func (l *limitRanges) ask(ctx context.Context, namespace string) ([]corev1.LimitRange, error) {
	client, err := newClient(l.flags)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	list, err := client.LimitRanges(namespace).List(ctx, metav1.ListOptions{})
	return list.Items, err
}
