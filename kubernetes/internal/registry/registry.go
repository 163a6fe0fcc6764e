// Package registry reads the ENTRYPOINT and CMD of images from their registries.
package registry

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/remote/transport"

	"github.com/candor-init/candor/kubernetes/internal/inject"
)

// anyHost in a list of registries allows them all.
const anyHost = "*"

const readTimeout = 30 * time.Second

// Allowed maps each registry that may be asked to the mirror that is asked in its place, or to "".
type Allowed map[string]string

// ParseAllowed reads a list of HOST, HOST=MIRROR and "*". A mirror may have a path, and http:// in front if it has no TLS.
func ParseAllowed(entries []string) (Allowed, error) {
	allowed := Allowed{}
	for _, entry := range entries {
		host, mirror, _ := strings.Cut(strings.TrimSpace(entry), "=")
		mirror = strings.TrimSuffix(strings.TrimPrefix(mirror, "https://"), "/")
		_, hostErr := name.NewRegistry(host, name.StrictValidation)
		_, mirrorErr := inMirror(mirror, "library/example:tag")
		if hostErr != nil || mirror != "" && mirrorErr != nil {
			return nil, fmt.Errorf("%q is no registry; write HOST[:PORT] or HOST[:PORT]=MIRROR", entry)
		}
		allowed[canonical(host)] = mirror
	}
	return allowed, nil
}

// canonical gives Docker Hub's three names as one.
func canonical(host string) string {
	if host = strings.ToLower(host); host == name.DefaultRegistry || host == "registry-1.docker.io" {
		return "docker.io"
	}
	return host
}

// locate returns where to ask for an image.
func (a Allowed) locate(image string) (name.Reference, error) {
	reference, err := name.ParseReference(image)
	if err != nil {
		return nil, errors.New("that is no name of an image; correct it")
	}
	host := canonical(reference.Context().RegistryStr())
	mirror, listed := a[host]
	if _, all := a[anyHost]; !listed && !all {
		return nil, fmt.Errorf("%s is not among the registries that may be asked; add it to --registry, or to the chart's webhook.registries", host)
	}
	if mirror == "" {
		return reference, nil
	}
	return inMirror(mirror, strings.TrimPrefix(reference.Name(), reference.Context().RegistryStr()+"/"))
}

func inMirror(mirror, image string) (name.Reference, error) {
	options := []name.Option{name.StrictValidation}
	mirror, isPlain := strings.CutPrefix(mirror, "http://")
	if isPlain {
		options = append(options, name.Insecure)
	}
	return name.ParseReference(mirror+"/"+image, options...)
}

// Read returns an image's command. Of an image for several platforms it reads the one for architecture, which may be empty.
// Like the kubelet, it tries one keychain after another. Its last try has no login.
func (a Allowed) Read(ctx context.Context, image, architecture string, keychains ...authn.Keychain) (inject.ImageCommand, error) {
	reference, err := a.locate(image)
	if err != nil {
		return inject.ImageCommand{}, err
	}
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	var config *v1.ConfigFile
	for _, keychain := range append(keychains, authn.NewMultiKeychain()) {
		config, err = readConfig(reference, cmp.Or(architecture, "amd64"), remote.WithContext(ctx), remote.WithAuthFromKeychain(keychain))
		if _, refused := errors.AsType[*transport.Error](err); !refused {
			break
		}
	}
	if err != nil {
		return inject.ImageCommand{}, explain(reference.Context().RegistryStr(), cmp.Or(ctx.Err(), err))
	}
	if slices.Equal(config.Config.Entrypoint, []string{""}) { // That is how an image drops the ENTRYPOINT of its base.
		config.Config.Entrypoint = nil
	}
	return inject.ImageCommand{Entrypoint: config.Config.Entrypoint, Cmd: config.Config.Cmd}, nil
}

// maxConfigBytes is far above any real image's. The library would read whatever size the manifest gives.
const maxConfigBytes = 4 << 20

func readConfig(reference name.Reference, architecture string, options ...remote.Option) (*v1.ConfigFile, error) {
	descriptor, err := remote.Get(reference, options...)
	if err != nil {
		return nil, err
	}
	read := descriptor.Image
	if descriptor.MediaType.IsIndex() {
		read = func() (v1.Image, error) { return imageFor(descriptor, architecture) }
	}
	image, err := read()
	if err != nil {
		return nil, err
	}
	if manifest, err := image.Manifest(); err != nil || manifest.Config.Size <= 0 || manifest.Config.Size > maxConfigBytes {
		return nil, cmp.Or(err, fmt.Errorf("the image's config is empty or larger than %d MiB", maxConfigBytes>>20))
	}
	return image.ConfigFile()
}

// imageFor takes any image for Linux if there is none for the architecture, as a pod that names no architecture may run on any.
func imageFor(descriptor *remote.Descriptor, architecture string) (v1.Image, error) {
	index, err := descriptor.ImageIndex()
	if err != nil {
		return nil, err
	}
	listing, err := index.IndexManifest()
	if err != nil {
		return nil, err
	}
	linux := slices.DeleteFunc(listing.Manifests, func(d v1.Descriptor) bool { return d.Platform != nil && d.Platform.OS != "linux" })
	if len(linux) == 0 {
		return nil, errors.New("it has no image for Linux")
	}
	at := slices.IndexFunc(linux, func(d v1.Descriptor) bool { return d.Platform != nil && d.Platform.Architecture == architecture })
	return index.Image(linux[max(at, 0)].Digest)
}

// explain leaves out the body of a registry's answer, which may be a whole page, and its URL, which may be signed.
func explain(host string, err error) error {
	answer, answered := errors.AsType[*transport.Error](err)
	switch {
	case errors.Is(err, context.DeadlineExceeded):
		return fmt.Errorf("%s did not answer in time; try again", host)
	case !answered:
		return fmt.Errorf("%w; check that %s can be reached from here", err, host)
	case answer.StatusCode == http.StatusUnauthorized || answer.StatusCode == http.StatusForbidden:
		return fmt.Errorf("%s wants a login that opens it, or has no such image; inject takes yours from docker login, "+
			"and the webhook takes the pod's imagePullSecrets if its namespace is in the chart's webhook.pullSecretNamespaces", host)
	case answer.StatusCode == http.StatusNotFound:
		return fmt.Errorf("%s has no such image; correct its name", host)
	}
	return fmt.Errorf("%s answered %d %s; try again, or name a mirror of it", host, answer.StatusCode, http.StatusText(answer.StatusCode))
}
