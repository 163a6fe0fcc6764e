package main

import (
	"cmp"
	"crypto/tls"
	"fmt"
	"net"
	"path/filepath"
	"runtime/debug"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/cli-runtime/pkg/genericclioptions"

	"github.com/candor-init/candor/kubernetes/internal/registry"
	"github.com/candor-init/candor/kubernetes/internal/webhook"
)

func newWebhookCommand(flags *genericclioptions.ConfigFlags) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "webhook --image REF",
		Short: "Put candor into pods as they are created",
		Long: `Serves the admission webhook at /inject. It does to each new pod what inject does to a manifest, and never refuses one.
The Helm chart runs it in the cluster, for the namespaces that are labelled candor=enabled.`,
		Args: cobra.NoArgs,
	}
	var config webhook.Config
	cmd.Flags().StringVar(&config.Image, "image", "", "The image to inject, which has candor at /candor")
	cmd.Flags().StringSliceVar(&config.ImagePullSecrets, "image-pull-secret", nil, "If that image is private: inject only pods that name such a secret")
	cmd.Flags().StringSliceVar(&config.PullSecretNamespaces, "pull-secrets-in", nil, "The namespaces in which to read a pod's pull secrets")
	cmd.Flags().DurationVar(&config.StopDelay, "stop-delay", 0, "How long to go on serving after SIGTERM")
	address := cmd.Flags().String("listen", ":9772", "The address to serve at")
	directory := cmd.Flags().String("tls-dir", "/tls", "The directory of tls.crt and tls.key")
	registries := addRegistryFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) (err error) {
		config.Registries, err = registry.ParseAllowed(*registries)
		if err = cmp.Or(err, checkImage(config.Image)); err != nil {
			return err
		}
		config.Certificate, err = tls.LoadX509KeyPair(filepath.Join(*directory, corev1.TLSCertKey), filepath.Join(*directory, corev1.TLSPrivateKeyKey))
		if err != nil {
			return fmt.Errorf("cannot read the certificate: %w; give --tls-dir the directory of the chart's Secret", err)
		}
		client, err := newClient(flags)
		if err != nil {
			return err
		}
		listener, err := net.Listen("tcp", *address)
		if err != nil {
			return fmt.Errorf("%w; give --listen a free address, such as :9772", err)
		}
		defer listener.Close()
		// The webhook keeps little, so with Go's default it would collect garbage every few reviews, and each collection delays one.
		debug.SetGCPercent(400)
		return webhook.Run(cmd.Context(), client, config, listener)
	}
	return cmd
}
