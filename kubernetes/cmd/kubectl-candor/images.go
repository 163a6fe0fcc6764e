package main

import (
	"context"
	"fmt"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"

	"github.com/candor-init/candor/kubernetes/internal/inject"
	"github.com/candor-init/candor/kubernetes/internal/registry"
)

// This file has what the commands that read or name images share.

func addRegistryFlag(cmd *cobra.Command, byDefault ...string) *[]string {
	return cmd.Flags().StringSlice("registry", byDefault, "The registries to ask for an image's ENTRYPOINT: HOST, HOST=MIRROR, or * for any")
}

type imageReader func(spec *corev1.PodSpec, image string) (inject.ImageCommand, error)

// newImageReader reads each image once, with the logins of this machine's user.
func newImageReader(ctx context.Context, registries []string) (imageReader, error) {
	allowed, err := registry.ParseAllowed(registries)
	if err != nil {
		return nil, err
	}
	type answer struct {
		command inject.ImageCommand
		err     error
	}
	answers := map[registry.Key]answer{}
	return func(spec *corev1.PodSpec, image string) (inject.ImageCommand, error) {
		key := registry.Key{Image: image, Architecture: spec.NodeSelector[corev1.LabelArchStable]}
		a, known := answers[key]
		if !known {
			a.command, a.err = allowed.Read(ctx, image, key.Architecture, authn.DefaultKeychain)
			answers[key] = a
		}
		return a.command, a.err
	}, nil
}

func checkImage(image string) error {
	if _, err := name.ParseReference(image); err != nil {
		return fmt.Errorf("%q is no name of an image; give --image one such as REGISTRY/candor:TAG", image)
	}
	return nil
}
