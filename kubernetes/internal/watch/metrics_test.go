package watch

import (
	"net/http/httptest"
	"testing"
	"time"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/candor-init/candor/kubernetes/internal/ending"
)

// An owner's name is the one label that the API server does not restrict.
func FuzzPrometheusReadsAnyWorkload(f *testing.F) {
	f.Add("orders")
	f.Add("a\"} 1\nforged{b=\"\\é\u00ad\u00a0\xff\t")
	f.Fuzz(func(t *testing.T, owner string) {
		w, pod, response := &watcher{ledger: newLedger()}, podWith(alive, ended(1)), httptest.NewRecorder()
		pod.OwnerReferences = []metav1.OwnerReference{{Name: owner, Controller: new(true)}}
		w.ledger.count(w.ledger.observe(pod)[0].series, time.Now())
		w.serveMetrics(response, nil)

		parser := expfmt.NewTextParser(model.LegacyValidation)
		families, err := parser.TextToMetricFamilies(response.Body)
		require.NoError(t, err)
		totals := families["candor_pod_exits_total"].GetMetric()
		require.Len(t, totals, 1)
		require.Equal(t, ending.Workload(pod), totals[0].GetLabel()[4].GetValue())
	})
}
