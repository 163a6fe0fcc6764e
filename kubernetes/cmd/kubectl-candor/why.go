package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/cli-runtime/pkg/genericclioptions"

	"github.com/candor-init/candor/kubernetes/internal/why"
)

// podArgument is a pod's name, alone or as `kubectl get -o name` prints it.
var podArgument = regexp.MustCompile(`^(?:(?:po|pod|pods)/)?([^/]+)$`)

type whyOptions struct {
	flags         *genericclioptions.ConfigFlags
	allNamespaces bool
	output        string
}

func newWhyCommand(flags *genericclioptions.ConfigFlags) *cobra.Command {
	o := &whyOptions{flags: flags}
	cmd := &cobra.Command{
		Use:   "why [POD]",
		Short: "Show which databases have failed, why, and what to do",
		Long: `Lists the databases that have failed or cannot run, or tells the whole story of one pod.
It reads pods, and adds Events and the server's last lines if you may read those. It exits 0 whatever it finds.`,
		Example: `  kubectl candor why -A
  kubectl candor why -n shop postgres-0`,
		Args: o.validate,
		RunE: o.run,
	}
	cmd.Flags().BoolVarP(&o.allNamespaces, "all-namespaces", "A", false, "Look at all namespaces")
	cmd.Flags().StringVarP(&o.output, "output", "o", "", "json, for an array of pods in place of text")
	return cmd
}

func (o *whyOptions) validate(_ *cobra.Command, args []string) error {
	switch {
	case o.output != "" && o.output != "json":
		return fmt.Errorf("there is no output format %q; use -o json, or leave -o out", o.output)
	case len(args) > 1 || len(args) == 1 && !podArgument.MatchString(args[0]):
		return fmt.Errorf("%q is not the name of one pod; use kubectl candor why -n NAMESPACE POD, or leave POD out for a list", args)
	case len(args) == 1 && o.allNamespaces:
		return errors.New("a pod cannot be named together with -A; give its namespace with -n")
	}
	return nil
}

func (o *whyOptions) run(cmd *cobra.Command, args []string) error {
	client, err := newClient(o.flags)
	if err != nil {
		return err
	}
	namespace, _, err := o.flags.ToRawKubeConfigLoader().Namespace()
	if err != nil {
		return err
	}
	asker := why.Asker{Client: client, Notes: cmd.ErrOrStderr()}
	if len(args) == 1 {
		pod, err := asker.Story(cmd.Context(), types.NamespacedName{Namespace: namespace, Name: podArgument.FindStringSubmatch(args[0])[1]})
		if err != nil {
			return err
		}
		return o.print(cmd.OutOrStdout(), []why.Pod{pod}, pod.Story(time.Now()))
	}
	if o.allNamespaces {
		namespace = ""
	}
	survey, err := asker.Survey(cmd.Context(), namespace)
	if err != nil {
		return err
	}
	defer fmt.Fprint(cmd.ErrOrStderr(), survey.Footnote())
	return o.print(cmd.OutOrStdout(), survey.Pods, survey.Table(time.Now()))
}

// print writes the pods as JSON, or else the text about them.
func (o *whyOptions) print(out io.Writer, pods []why.Pod, text string) error {
	if o.output == "" {
		_, err := io.WriteString(out, text)
		return err
	}
	encoder := json.NewEncoder(out)
	encoder.SetIndent("", "  ")
	return encoder.Encode(pods)
}
