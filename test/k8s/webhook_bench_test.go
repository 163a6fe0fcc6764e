//go:build k8s && bench

package k8s

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const (
	benchReviews      = 10000
	reviewsAtOnce     = 4
	maxReviewDuration = 20 * time.Millisecond // at the 99th percentile
)

// BenchmarkWebhook times what an API server waits for: a review over TLS of a chart's pod that has no command, and whose image is known.
func BenchmarkWebhook(b *testing.B) {
	h := startAPIServer(b).startWebhook(b)
	spec := strings.Replace(chartSizedSpec(), `"image": "db"`, `"image": "postgres:17", "resources": {"limits": {"cpu": "2", "memory": "1Gi"}}`, 1)
	manifest := `{"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "db"}, "spec": ` + spec + `}`
	require.True(b, h.admit(b, "enabled", manifest).injected())
	review := fmt.Sprintf(`{"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": {"uid": "1", "kind": {"kind": "Pod"}, `+
		`"operation": "CREATE", "namespace": "enabled", "object": %s}}`, h.admit(b, "plain", manifest).text)

	authorities := x509.NewCertPool()
	require.True(b, authorities.AppendCertsFromPEM(h.certificate))
	client := http.Client{Transport: &http.Transport{
		TLSClientConfig: &tls.Config{RootCAs: authorities, ServerName: "candor-webhook.candor.svc"}, MaxIdleConnsPerHost: reviewsAtOnce,
	}}
	ordinals, took := make([]int, benchReviews), make([]time.Duration, benchReviews)
	for i := range ordinals {
		ordinals[i] = i
	}
	runInOrder(reviewsAtOnce, ordinals, func(i int) {
		var answer struct{ Response struct{ Patch []byte } }
		began := time.Now()
		response, err := client.Post("https://"+h.address+"/inject", "application/json", strings.NewReader(review))
		if assert.NoError(b, err) {
			defer response.Body.Close()
			assert.NoError(b, json.NewDecoder(response.Body).Decode(&answer))
		}
		took[i] = time.Since(began)
		assert.Contains(b, string(answer.Response.Patch), "docker-entrypoint.sh")
	})
	slices.Sort(took)
	median, p99 := took[len(took)/2], took[len(took)*99/100]
	b.ReportMetric(median.Seconds()*1000, "median-ms")
	b.ReportMetric(p99.Seconds()*1000, "p99-ms")
	b.ReportMetric(h.peakMiB(b), "peak-MiB")
	b.Logf("a review has %d bytes", len(review))
	assert.LessOrEqual(b, p99, maxReviewDuration)
}
