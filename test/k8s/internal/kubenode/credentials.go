//go:build k8s

package kubenode

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// Credentials are the secrets of a throw-away API server. One key serves TLS and signs service accounts' tokens,
// and its certificate is its own authority.
type Credentials struct {
	Certificate, Key string // in PEM
	AdminToken       string

	client *http.Client
}

// NewCredentials makes them for an API server on loopback or in a guest.
func NewCredentials(t testing.TB) Credentials {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	require.NoError(t, err)
	template := &x509.Certificate{
		IsCA: true, BasicConstraintsValid: true, NotBefore: time.Now().Add(-24 * time.Hour), NotAfter: time.Now().Add(24 * time.Hour),
		IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1), net.ParseIP(apiServiceIP)},
	}
	template.Subject.CommonName = "test"
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	require.NoError(t, err)
	keyBytes, err := x509.MarshalECPrivateKey(key)
	require.NoError(t, err)
	inPEM := func(kind string, bytes []byte) string {
		return string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: bytes}))
	}
	c := Credentials{Certificate: inPEM("CERTIFICATE", certificate), Key: inPEM("EC PRIVATE KEY", keyBytes), AdminToken: rand.Text()}
	authorities := x509.NewCertPool()
	authorities.AppendCertsFromPEM([]byte(c.Certificate))
	c.client = &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: authorities}, MaxIdleConnsPerHost: 16}}
	return c
}

// APIServerFlags writes the credentials' files into dir, and returns the flags of an API server that uses them and enforces RBAC.
func (c Credentials) APIServerFlags(dir string, write func(path, text string)) []string {
	write(dir+"/certificate", c.Certificate)
	write(dir+"/key", c.Key)
	write(dir+"/tokens", c.AdminToken+",test,test,system:masters\n")
	return []string{
		"--tls-cert-file", dir + "/certificate", "--tls-private-key-file", dir + "/key", "--token-auth-file", dir + "/tokens",
		"--authorization-mode", "RBAC", "--service-account-issuer", "test",
		"--service-account-key-file", dir + "/key", "--service-account-signing-key-file", dir + "/key",
		"--endpoint-reconciler-type", "none", "--service-cluster-ip-range", serviceRange,
	}
}

// Kubeconfig returns the text of a kubeconfig for the API server at an address.
func (c Credentials) Kubeconfig(address, token string) string {
	return fmt.Sprintf(`{"apiVersion": "v1", "kind": "Config", "current-context": "test",
  "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
  "clusters": [{"name": "test", "cluster": {"server": "https://%s", "certificate-authority-data": %q}}],
  "users": [{"name": "test", "user": {"token": %q}}]}`, address, base64.StdEncoding.EncodeToString([]byte(c.Certificate)), token)
}

// Request asks the API server as its administrator, at less cost than kubectl. The body is JSON, and for PATCH a merge patch.
func (c Credentials) Request(address, method, path, body string) (string, error) {
	request, err := http.NewRequest(method, "https://"+address+path, strings.NewReader(body))
	if err != nil {
		return "", err
	}
	request.Header.Set("Authorization", "Bearer "+c.AdminToken)
	request.Header.Set("Content-Type", "application/json")
	if method == http.MethodPatch {
		request.Header.Set("Content-Type", "application/merge-patch+json")
	}
	response, err := c.client.Do(request)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	if response.StatusCode >= http.StatusMultipleChoices {
		return "", fmt.Errorf("%s %s: %s: %s", method, path, response.Status, answer)
	}
	return string(answer), err
}
