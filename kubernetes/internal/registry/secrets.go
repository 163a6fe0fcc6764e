package registry

import (
	"encoding/json"
	"path"
	"regexp"
	"strings"

	"github.com/google/go-containerregistry/pkg/authn"
	corev1 "k8s.io/api/core/v1"
)

// PullSecret is a keychain with the logins in one of a pod's imagePullSecrets.
type PullSecret corev1.Secret

// decoration is what people write around a registry in a pull secret, as in https://HOST/v1/.
var decoration = regexp.MustCompile(`^https?://|(/v[12])?/*$`)

// Resolve returns the login whose registry and path match the most of a repository's name.
func (secret PullSecret) Resolve(repository authn.Resource) (authn.Authenticator, error) {
	// The kubelet, too, passes over a secret that it cannot read.
	var config struct{ Auths map[string]authn.AuthConfig }
	_ = json.Unmarshal(secret.Data[corev1.DockerConfigJsonKey], &config)
	_ = json.Unmarshal(secret.Data[corev1.DockerConfigKey], &config.Auths)

	best, longest := authn.Anonymous, 0
	within := strings.TrimPrefix(repository.String(), repository.RegistryStr()+"/") + "/"
	// With slashes for dots, a * stands for one part of a host's name.
	asPath := func(host string) string { return strings.ReplaceAll(canonical(host), ".", "/") }
	for place, login := range config.Auths {
		place = decoration.ReplaceAllString(place, "")
		host, prefix, _ := strings.Cut(place, "/")
		matches, _ := path.Match(asPath(host), asPath(repository.RegistryStr()))
		if matches && (prefix == "" || strings.HasPrefix(within, prefix+"/")) && len(place) > longest {
			best, longest = authn.FromConfig(login), len(place)
		}
	}
	return best, nil
}
