// Package webhook is the admission webhook that puts candor into pods as they are created.
package webhook

import (
	"context"
	"crypto/tls"
	"fmt"
	"log"
	"net"
	"net/http"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/client-go/kubernetes/scheme"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/tools/record"

	"github.com/candor-init/candor/kubernetes/internal/registry"
)

// Config is what the chart tells the webhook.
type Config struct {
	Image                string   // has candor, and is the one that the webhook runs from
	ImagePullSecrets     []string // those that the webhook needed to pull it
	Registries           registry.Allowed
	PullSecretNamespaces []string // where it may read a pod's pull secrets
	Certificate          tls.Certificate
	StopDelay            time.Duration
}

type webhook struct {
	Config
	client      corev1client.CoreV1Interface
	images      *registry.Cache
	limitRanges cache.Indexer
	events      record.EventRecorder
}

// Run serves until ctx ends. The API server's requests wait for no other request to it, except for a pull secret.
func Run(ctx context.Context, client corev1client.CoreV1Interface, config Config, listener net.Listener) error {
	// The informer would only keep trying, and never say why.
	if _, err := client.LimitRanges("").List(ctx, metav1.ListOptions{Limit: 1}); err != nil {
		return fmt.Errorf("cannot list limit ranges: %w", err)
	}
	serving, stop := context.WithCancel(context.Background())
	defer stop()
	informer := cache.NewSharedIndexInformer(cache.NewListWatchFromClient(client.RESTClient(), "limitranges", "", fields.Everything()),
		&corev1.LimitRange{}, 0, cache.Indexers{cache.NamespaceIndex: cache.MetaNamespaceIndexFunc})
	go informer.RunWithContext(serving)
	if !cache.WaitForCacheSync(ctx.Done(), informer.HasSynced) {
		return nil
	}
	broadcaster := record.NewBroadcaster(record.WithContext(serving))
	broadcaster.StartRecordingToSink(&corev1client.EventSinkImpl{Interface: client.Events("")})
	w := &webhook{
		Config: config, client: client, images: registry.NewCache(), limitRanges: informer.GetIndexer(),
		events: broadcaster.NewRecorder(scheme.Scheme, corev1.EventSource{Component: "candor-webhook"}),
	}

	routes := http.NewServeMux()
	routes.HandleFunc("POST /inject", w.serveReview)
	routes.HandleFunc("GET /readyz", func(response http.ResponseWriter, _ *http.Request) { fmt.Fprintln(response, "ok") })
	server := &http.Server{
		Handler: routes, TLSConfig: &tls.Config{Certificates: []tls.Certificate{config.Certificate}},
		ReadTimeout: 30 * time.Second, WriteTimeout: 30 * time.Second, IdleTimeout: 2 * time.Minute,
	}
	go server.ServeTLS(listener, "", "") //nolint:errcheck // It tries again after a failed accept, and returns when it is closed.
	log.Printf("injecting %s, at https://%s/inject", config.Image, listener.Addr())

	<-ctx.Done()
	// The API server learns only by and by that this replica is going, and a pod that it could not ask about would get no candor.
	time.Sleep(config.StopDelay)
	finishing, cancel := context.WithTimeout(serving, patience+time.Second)
	defer cancel()
	_ = server.Shutdown(finishing) // Whatever is left has been given up by the API server.
	return nil
}

func (w *webhook) limitRangesIn(namespace string) (all []corev1.LimitRange) {
	objects, _ := w.limitRanges.ByIndex(cache.NamespaceIndex, namespace) // It fails only for an index that does not exist.
	for _, object := range objects {
		all = append(all, *object.(*corev1.LimitRange))
	}
	return all
}
