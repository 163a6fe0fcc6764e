//go:build k8s

package kubenode

import (
	"crypto/sha256"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// ManifestType is the Content-Type with which a registry may serve any of RegistryFiles.
const ManifestType = "application/vnd.oci.image.manifest.v1+json"

// RegistryFiles returns, by path, what a mirror of Docker Hub serves of these images: all but their layers.
func RegistryFiles(t testing.TB, images ...Image) map[string]string {
	files := map[string]string{"/v2/": "{}"}
	for _, image := range images {
		repository, tag, _ := strings.Cut(image.Name, ":")
		if !strings.Contains(repository, "/") {
			repository = "library/" + repository
		}
		config := fmt.Sprintf(`{"architecture":"amd64","os":"linux","config":%s,"rootfs":{"type":"layers"}}`, toJSON(t, image))
		digest := fmt.Sprintf("sha256:%x", sha256.Sum256([]byte(config)))
		files["/v2/"+repository+"/blobs/"+digest] = config
		files["/v2/"+repository+"/manifests/"+tag] = fmt.Sprintf(`{"schemaVersion":2,"mediaType":%q,"layers":[],`+
			`"config":{"mediaType":"application/vnd.oci.image.config.v1+json","digest":%q,"size":%d}}`, ManifestType, digest, len(config))
	}
	return files
}

// ServeRegistry serves RegistryFiles without TLS, and returns the address at which pods reach them.
func (n *Node) ServeRegistry(t testing.TB, images ...Image) string {
	const address = "192.0.2.1:5000"
	_, err := n.call("Serve", struct {
		Address, ContentType string
		Files                map[string]string
	}{address, ManifestType, RegistryFiles(t, images...)})
	require.NoError(t, err)
	return address
}
