// Command kubectl-candor puts candor into a cluster's databases, and shows why they have failed. On PATH, it is `kubectl candor`.
package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"os/signal"
	"runtime/debug"
	"syscall"

	"github.com/spf13/cobra"
	_ "golang.org/x/crypto/x509roots/fallback" // The chart's image has no file of authorities, and registries need them.
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	_ "k8s.io/client-go/plugin/pkg/client/auth" // the logins that kubectl has
	"k8s.io/client-go/rest"

	"github.com/candor-init/candor/kubernetes/internal/text"
)

// The linker sets these. Only a release has an image that it can name.
var (
	stampedVersion string
	defaultImage   = "candor:dev"
)

// version returns the stamped version, else the one that `go install` recorded, else "devel".
func version() string {
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "(devel)" {
		return cmp.Or(stampedVersion, info.Main.Version, "devel")
	}
	return cmp.Or(stampedVersion, "devel")
}

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	if err := newRootCommand().ExecuteContext(ctx); err != nil {
		fmt.Fprintln(os.Stderr, "error: "+text.Line(err.Error())+adviceOn(err))
		os.Exit(1)
	}
}

func newRootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:               "kubectl-candor",
		Annotations:       map[string]string{cobra.CommandDisplayNameAnnotation: "kubectl candor"},
		Short:             "Put candor into a cluster's databases, and see why they have failed",
		Version:           version(),
		SilenceErrors:     true,
		SilenceUsage:      true,
		CompletionOptions: cobra.CompletionOptions{HiddenDefaultCmd: true},
	}
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w; see %s --help", err, cmd.CommandPath())
	})
	flags := genericclioptions.NewConfigFlags(true)
	flags.AddFlags(root.PersistentFlags())
	root.AddCommand(newWhyCommand(flags), newListCommand(flags), newInjectCommand(flags), newWatchCommand(flags), newWebhookCommand(flags))
	return root
}

func newClient(flags *genericclioptions.ConfigFlags) (*corev1client.CoreV1Client, error) {
	config, err := restConfig(flags)
	if err != nil {
		return nil, err
	}
	return corev1client.NewForConfig(config)
}

// restConfig connects as kubectl would, or in a pod with its service account.
func restConfig(flags *genericclioptions.ConfigFlags) (*rest.Config, error) {
	config, err := flags.ToRESTConfig()
	if err != nil {
		return nil, fmt.Errorf("cannot use the kubeconfig: %w; see kubectl config get-contexts", err)
	}
	// With the default of 5 requests a second, Events would come minutes late when a zone fails. Few requests are ever in flight.
	config.QPS, config.Burst = 200, 400
	config.ContentType = runtime.ContentTypeProtobuf
	return config, nil
}

// adviceOn returns the end of the message for an error from the API server, which says what to do next.
func adviceOn(err error) string {
	_, unreachable := errors.AsType[*url.Error](err)
	switch {
	case apierrors.IsForbidden(err):
		return "; ask for that right, or look only at what is yours, such as one namespace (-n) or one pod"
	case apierrors.IsUnauthorized(err):
		return "; log in to the cluster again"
	case unreachable:
		return "; check that kubectl reaches the cluster, with the same --kubeconfig and --context"
	}
	return ""
}
