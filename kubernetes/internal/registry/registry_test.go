package registry

import (
	"context"
	"errors"
	"io"
	"log"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	ggcr "github.com/google/go-containerregistry/pkg/registry"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/candor-init/candor/kubernetes/internal/inject"
)

func TestOnlyListedRegistriesAreAsked(t *testing.T) {
	allowed, err := ParseAllowed([]string{"docker.io=https://mirror.example/hub/", " Other.example:5000"})
	require.NoError(t, err)
	digest := "@sha256:" + strings.Repeat("0", 64)
	for image, want := range map[string]string{
		"postgres":                             "mirror.example/hub/library/postgres:latest",
		"registry-1.docker.io/bitnami/redis:8": "mirror.example/hub/bitnami/redis:8",
		"postgres:17" + digest:                 "mirror.example/hub/library/postgres" + digest,
		"other.example:5000/db:1":              "other.example:5000/db:1",
	} {
		reference, err := allowed.locate(image)
		require.NoError(t, err)
		require.Equal(t, want, reference.Name())
	}
	for _, image := range []string{"other.example/db", "mirror.example/db", "docker.io.example/db", "localhost:5000/db"} {
		_, err := allowed.locate(image)
		require.ErrorContains(t, err, "is not among the registries", image)
	}
}

func TestTheImageForThePodsArchitectureIsRead(t *testing.T) {
	server := httptest.NewServer(ggcr.New(ggcr.Logger(log.New(io.Discard, "", 0))))
	defer server.Close()
	allowed, err := ParseAllowed([]string{"docker.io=" + server.URL})
	require.NoError(t, err)
	var index v1.ImageIndex = empty.Index
	for _, platform := range []v1.Platform{{OS: "windows", Architecture: "amd64"}, {OS: "linux", Architecture: "s390x"}, {OS: "linux", Architecture: "arm64"}} {
		image, err := mutate.Config(empty.Image, v1.Config{Entrypoint: []string{platform.OS}, Cmd: []string{platform.Architecture}})
		require.NoError(t, err)
		index = mutate.AppendManifests(index, mutate.IndexAddendum{Add: image, Descriptor: v1.Descriptor{Platform: &platform}})
	}
	reference, err := allowed.locate("db")
	require.NoError(t, err)
	require.NoError(t, remote.WriteIndex(reference, index))

	for architecture, want := range map[string]string{"arm64": "arm64", "": "s390x"} {
		command, err := allowed.Read(t.Context(), "db", architecture)
		require.NoError(t, err)
		require.Equal(t, inject.ImageCommand{Entrypoint: []string{"linux"}, Cmd: []string{want}}, command)
	}
}

func TestPullSecrets(t *testing.T) {
	secrets := []PullSecret{
		{Data: map[string][]byte{corev1.DockerConfigJsonKey: []byte(`not JSON`)}},
		{Data: map[string][]byte{corev1.DockerConfigJsonKey: []byte(`{"auths": {"https://index.docker.io/v1/": {"username": "hub"},
			"*.example": {"username": "any"}, "a.example/team": {"auth": "dGVhbTpzZWNyZXQ="}}}`)}},
		{Data: map[string][]byte{corev1.DockerConfigKey: []byte(`{"old.test:5000": {"username": "old"}}`)}},
	}
	for repository, want := range map[string]string{
		"postgres": "hub", "a.example/team/db": "team", "a.example/teams/db": "any", "a.b.example/db": "", "old.test:5000/db": "old", "old.test/db": "",
	} {
		parsed, err := name.NewRepository(repository)
		require.NoError(t, err)
		login, err := authn.NewMultiKeychain(secrets[0], secrets[1], secrets[2]).Resolve(parsed)
		require.NoError(t, err)
		config, err := authn.Authorization(t.Context(), login)
		require.NoError(t, err)
		require.Equal(t, want, config.Username, repository)
	}
}

func FuzzPullSecrets(f *testing.F) {
	f.Add(`{"auths": {"[a.example/b": {"auth": "YTpi"}}}`, "a.example=http://b/c")
	f.Fuzz(func(t *testing.T, text, entry string) {
		if allowed, err := ParseAllowed([]string{entry}); err == nil {
			_, _ = allowed.locate("a.example/db")
		}
		secret := PullSecret{Data: map[string][]byte{corev1.DockerConfigJsonKey: []byte(text)}}
		_, err := secret.Resolve(name.MustParseReference("a.example/db").Context())
		require.NoError(t, err)
	})
}

func TestTheCache(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cache, reads := NewCache(), 0
		// get has a registry that takes that long to give the answer, or an error for none. The caller waits for a second.
		get := func(login string, takes time.Duration, answer string) string {
			ctx, cancel := context.WithTimeout(t.Context(), time.Second)
			defer cancel()
			command, err := cache.Get(ctx, Key{Image: "db", Login: login}, func(context.Context) (inject.ImageCommand, error) {
				reads++
				if time.Sleep(takes); answer == "" {
					return inject.ImageCommand{}, errors.New("refused")
				}
				return inject.ImageCommand{Cmd: []string{answer}}, nil
			})
			if err != nil {
				return err.Error()
			}
			return command.Cmd[0]
		}
		require.Contains(t, get("a", 2500*time.Millisecond, "first"), "did not answer in time")
		require.Contains(t, get("a", 0, "unused"), "did not answer in time")
		require.Equal(t, "first", get("a", 0, "unused"))
		require.Equal(t, 1, reads)

		require.Equal(t, "refused", get("b", 0, ""), "another login")
		require.Equal(t, "refused", get("b", 0, "unused"))
		time.Sleep(retryAfter)
		require.Equal(t, "mended", get("b", 0, "mended"))

		time.Sleep(freshFor)
		require.Equal(t, "first", get("a", 5*time.Second, ""), "while the registry hangs")
		time.Sleep(5 * time.Second)
		require.Equal(t, "first", get("a", 0, "unused"), "after it has failed")
		time.Sleep(retryAfter)
		require.Equal(t, "moved", get("a", 0, "moved"))
	})
}
