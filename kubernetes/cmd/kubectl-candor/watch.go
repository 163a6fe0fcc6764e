package main

import (
	"errors"
	"fmt"
	"net"

	"github.com/spf13/cobra"
	"k8s.io/cli-runtime/pkg/genericclioptions"

	"github.com/candor-init/candor/kubernetes/internal/watch"
)

func newWatchCommand(flags *genericclioptions.ConfigFlags) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "watch --listen ADDR",
		Short: "Serve pods' endings as metrics, and record each failure as an Event",
		Long: `Reads endings from pods' statuses, serves them at /metrics, and records each failure as an Event.
It needs the rights to list and watch pods, and to create Events. The Helm chart runs it in the cluster.`,
		Example: "  kubectl candor watch --listen 127.0.0.1:9771",
		Args:    cobra.NoArgs,
	}
	address := cmd.Flags().String("listen", "", "The address for /metrics and /readyz, such as :9771")
	all := cmd.Flags().BoolP("all-namespaces", "A", false, "Watch all namespaces, as it also does without -n")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if *address == "" {
			return errors.New("there is no address for the metrics; give one, such as --listen :9771")
		}
		client, err := newClient(flags)
		if err != nil {
			return err
		}
		listener, err := net.Listen("tcp", *address)
		if err != nil {
			return fmt.Errorf("%w; give --listen a free address, such as :9771", err)
		}
		defer listener.Close()
		// The context's namespace is not the default here: in a pod, that would be the watcher's own.
		namespace := *flags.Namespace
		if *all {
			namespace = ""
		}
		return watch.Run(cmd.Context(), client, namespace, listener)
	}
	return cmd
}
