package main

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/cli-runtime/pkg/genericclioptions"

	"github.com/candor-init/candor/kubernetes/internal/inject"
	"github.com/candor-init/candor/kubernetes/internal/manifest"
	"github.com/candor-init/candor/kubernetes/internal/text"
)

type injectOptions struct {
	files      []string
	image      string
	remove     bool
	registries *[]string

	cmd         *cobra.Command
	readImage   imageReader
	limitRanges limitRanges
}

func newInjectCommand(flags *genericclioptions.ConfigFlags) *cobra.Command {
	o := &injectOptions{limitRanges: limitRanges{flags: flags, inCluster: map[string][]corev1.LimitRange{}}}
	o.cmd = &cobra.Command{
		Use:   "inject [--image REF] [--remove] -f FILE|-",
		Short: "Print manifests with candor in their database containers",
		Long: `Prints the manifests with candor in their database containers, or with --remove taken out again. It changes no file and no cluster.
It reads a missing ENTRYPOINT from the image's registry, and LimitRanges from the manifests and from kubectl's cluster, if there is one.
If it cannot handle a database container, it prints no manifest, says which and why, and exits 1.`,
		Example: `  kubectl candor inject --image REGISTRY/candor:TAG -f postgres.yaml | kubectl apply -f -
  kubectl kustomize overlays/production | kubectl candor inject --image REGISTRY/candor:TAG -f -`,
		RunE: o.run,
	}
	o.cmd.Flags().StringArrayVarP(&o.files, "filename", "f", nil, "A file of YAML or JSON manifests, or - for standard input")
	o.cmd.Flags().StringVar(&o.image, "image", defaultImage, "An image that has candor at /candor, and that the nodes can pull")
	o.cmd.Flags().BoolVar(&o.remove, "remove", false, "Take candor out")
	o.registries = addRegistryFlag(o.cmd, "*")
	return o.cmd
}

func (o *injectOptions) run(cmd *cobra.Command, args []string) (err error) {
	if len(o.files) == 0 || len(args) > 0 {
		return errors.New("name each file of manifests with -f FILE, or use -f - for standard input")
	}
	o.readImage, err = newImageReader(cmd.Context(), *o.registries)
	if err = cmp.Or(err, checkImage(o.image)); err != nil {
		return err
	}
	var streams []*manifest.Stream
	for _, file := range o.files {
		stream, err := o.read(file)
		if err != nil {
			return fmt.Errorf("cannot read %s: %w", file, err)
		}
		streams, o.limitRanges.inFiles = append(streams, stream), append(o.limitRanges.inFiles, stream.LimitRanges...)
	}
	var (
		output          [][]byte
		changed, faults int
	)
	for _, stream := range streams {
		for _, w := range stream.Workloads {
			if pod, err := o.transform(w); err != nil {
				note(cmd, w.String()+": "+err.Error())
				faults++
			} else if pod != w.Pod {
				w.Change(pod)
				changed++
			}
		}
		manifests, err := stream.Bytes()
		if err != nil {
			return err
		}
		output = append(output, manifests)
	}
	// Half a result, piped into kubectl apply, would take candor out of a database that has it.
	if faults > 0 {
		return errors.New("no manifest was printed; mend the above, or keep such a pod out with the label candor=disabled")
	}
	if changed == 0 && o.remove {
		note(cmd, "Nothing was changed, as no pod has the annotation candor/injected.")
	} else if changed == 0 {
		note(cmd, "Nothing was changed. To inject a container that was not recognised, name it in the annotation candor/containers.")
	}
	_, err = cmd.OutOrStdout().Write(bytes.Join(output, []byte("\n---\n")))
	return err
}

func note(cmd *cobra.Command, line string) { fmt.Fprintln(cmd.ErrOrStderr(), text.Line(line)) }

func (o *injectOptions) read(name string) (*manifest.Stream, error) {
	if name == "-" {
		return manifest.Read(o.cmd.InOrStdin())
	}
	file, err := os.Open(name)
	if err != nil {
		return nil, fmt.Errorf("%w; give -f the path of one file", errors.Unwrap(err))
	}
	defer file.Close()
	if info, err := file.Stat(); err == nil && info.IsDir() {
		return nil, errors.New("it is a directory; give -f once for each file, or pipe kubectl kustomize into -f -")
	}
	return manifest.Read(file)
}

// transform begins by taking out an earlier injection, so that a second one brings the pod up to date.
func (o *injectOptions) transform(w *manifest.Workload) (*corev1.PodTemplateSpec, error) {
	pod, err := inject.Remove(w.Pod)
	if err != nil || o.remove {
		return pod, err
	}
	if err := inject.CheckOwner(&w.ObjectMeta, pod); err != nil {
		return nil, err
	}
	injected, findings := inject.Inject(pod, inject.Options{
		Image:       o.image,
		ReadImage:   func(image string) (inject.ImageCommand, error) { return o.readImage(&pod.Spec, image) },
		LimitRanges: func() []corev1.LimitRange { return o.limitRanges.in(o.cmd, w.Namespace) },
	})
	for _, f := range findings {
		if f.Outcome == inject.Skipped {
			note(o.cmd, fmt.Sprintf("%s: container %s is left alone: %s", w, f.Container, f.Why))
		}
	}
	return injected, findings.Err()
}
