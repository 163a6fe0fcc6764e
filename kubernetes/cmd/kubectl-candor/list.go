package main

import (
	"context"
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	admissionclient "k8s.io/client-go/kubernetes/typed/admissionregistration/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/candor-init/candor/kubernetes/internal/list"
)

func newListCommand(flags *genericclioptions.ConfigFlags) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "list",
		Short: "Show which candor each database container runs, or why it has none",
		Long: `Shows which candor each database container runs, or why it has none. It exits 0 whatever it finds.
For a container with no command it asks the registry, to see a candor in the image's ENTRYPOINT.`,
		Example: "  kubectl candor list -A",
		Args:    cobra.NoArgs,
	}
	all := cmd.Flags().BoolP("all-namespaces", "A", false, "Look at all namespaces")
	registries := addRegistryFlag(cmd, "*")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		config, err := restConfig(flags)
		if err != nil {
			return err
		}
		lister := list.Lister{Notes: cmd.ErrOrStderr()}
		// The images only add to the answer, so a firewall that drops packets must not hold it up once for each.
		reading, cancel := context.WithTimeout(cmd.Context(), 20*time.Second)
		defer cancel()
		if lister.ReadImage, err = newImageReader(reading, *registries); err != nil {
			return err
		}
		if lister.Client, err = corev1client.NewForConfig(config); err != nil {
			return err
		}
		// This fails only where the line above does.
		lister.Webhooks = admissionclient.NewForConfigOrDie(config).MutatingWebhookConfigurations()
		namespace, _, err := flags.ToRawKubeConfigLoader().Namespace()
		if err != nil {
			return err
		}
		if *all {
			namespace = ""
		}
		listing, err := lister.List(cmd.Context(), namespace)
		if err != nil {
			return err
		}
		defer fmt.Fprint(cmd.ErrOrStderr(), listing.Footnote())
		_, err = io.WriteString(cmd.OutOrStdout(), listing.Table())
		return err
	}
	return cmd
}
