//go:build k8s

package kubenode

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"os/exec"
	"testing"

	"github.com/stretchr/testify/require"
)

// nextTag ends a second name that each image has, for Pod.RequestStop.
const nextTag = "-next"

// Image is a container image, made without an engine or a registry.
type Image struct {
	Name       string   `json:"-"`
	Layers     []Tree   `json:"-"`
	User       string   `json:",omitempty"`
	Entrypoint []string `json:",omitempty"`
	Cmd        []string `json:",omitempty"`
	Env        []string `json:",omitempty"`
	StopSignal string   `json:",omitempty"`
}

// addImages puts /images.tar, in the format of `docker save`, on the node's disk. Hashing and unpacking
// are slow under emulation, so each layer in it is one marker file, and its real files are in
// /layers. The script load-images joins the two.
func addImages(t testing.TB, root Tree, images []Image) {
	archive := NewTree(t)
	add := func(content string) (digest string) {
		digest = fmt.Sprintf("%x", sha256.Sum256([]byte(content)))
		archive.Write(digest, content)
		return digest
	}
	digests := map[Tree]string{}
	addLayer := func(layer Tree) string {
		if digests[layer] == "" {
			name, marker := fmt.Sprint("layer-", len(digests)), NewTree(t)
			Output(t, exec.Command("cp", "-a", layer.dir, root.place("/layers/"+name)))
			marker.Write(name, "")
			digests[layer] = add(Output(t, exec.Command("tar", "-C", marker.dir, "-cf", "-", name)))
		}
		return digests[layer]
	}

	type entry struct {
		Config           string
		RepoTags, Layers []string
	}
	var manifest []entry
	for _, image := range images {
		// A kubelet that has an API server gives this to every container, and candor knows Kubernetes by it.
		image.Env = append([]string{"KUBERNETES_SERVICE_HOST=192.0.2.1"}, image.Env...)
		var layers, ids []string
		for _, layer := range image.Layers {
			layers, ids = append(layers, addLayer(layer)), append(ids, "sha256:"+addLayer(layer))
		}
		config := add(fmt.Sprintf(`{"architecture":"amd64","os":"linux","config":%s,"rootfs":{"type":"layers","diff_ids":%s}}`, toJSON(t, image), toJSON(t, ids)))
		manifest = append(manifest, entry{config, []string{image.Name, image.Name + nextTag}, layers})
	}
	archive.Write("manifest.json", toJSON(t, manifest))
	Output(t, exec.Command("tar", "-C", archive.dir, "-cf", root.place("/images.tar"), "."))
	Output(t, exec.Command("chmod", "-R", "a+rX", root.place("/layers"))) // whatever the umask
}

func toJSON[T any](t testing.TB, value T) string {
	text, err := json.Marshal(value)
	require.NoError(t, err)
	return string(text)
}
