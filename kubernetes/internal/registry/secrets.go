package registry

import (
	"encoding/json"
	"path"
	"regexp"
	"strings"

	"github.com/google/go-containerregistry/pkg/authn"
	corev1 "k8s.io/api/core/v1"
)

// PullSecrets is a keychain with the logins of a pod's imagePullSecrets.
type PullSecrets []corev1.Secret

// decoration is what people write around a registry in a pull secret, as in https://index.docker.io/v1/.
var decoration = regexp.MustCompile(`^https?://|(/v[12])?/*$`)

// Resolve returns the login whose registry and path match the most of a repository's name. Of two such, the earlier secret's wins.
func (secrets PullSecrets) Resolve(repository authn.Resource) (authn.Authenticator, error) {
	best, longest := authn.Anonymous, 0
	within := strings.TrimPrefix(repository.String(), repository.RegistryStr()+"/") + "/"
	for _, secret := range secrets {
		// The kubelet, too, passes over a secret that it cannot read.
		var config struct{ Auths map[string]authn.AuthConfig }
		_ = json.Unmarshal(secret.Data[corev1.DockerConfigJsonKey], &config)
		_ = json.Unmarshal(secret.Data[corev1.DockerConfigKey], &config.Auths)
		for place, login := range config.Auths {
			place = decoration.ReplaceAllString(place, "")
			host, prefix, _ := strings.Cut(place, "/")
			// With slashes for dots, a * stands for one part of the host's name.
			matches, _ := path.Match(strings.ReplaceAll(canonical(host), ".", "/"), strings.ReplaceAll(canonical(repository.RegistryStr()), ".", "/"))
			if matches && strings.HasPrefix(within, strings.TrimPrefix(prefix+"/", "/")) && len(place) > longest {
				best, longest = authn.FromConfig(login), len(place)
			}
		}
	}
	return best, nil
}
