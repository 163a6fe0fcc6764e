package watch

import (
	"maps"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/candor-init/candor/kubernetes/internal/ending"
)

const (
	// rememberedEndings is for each container. A status has two, and the kubelet may drop one and bring it back later.
	rememberedEndings = 4
	// counterRetention is how long a counter outlives its workload's pods, so that Prometheus sees the last ending.
	counterRetention = time.Hour
)

type workload struct{ namespace, name string }

// series is the labels of one counter of endings.
type series struct {
	workload  workload
	container string
	reason    ending.Reason
	cause     ending.Cause
}

type counter struct {
	total    uint64
	neededAt time.Time // when it last rose, or its workload last had a pod
}

// podRecord is all that is kept of a pod. It is small, as there is one for every pod of the cluster.
type podRecord struct {
	uid        types.UID
	workload   string
	containers []containerRecord // only those that have ended under candor
}

// containerRecord has a container's latest ending, and the IDs of the last few.
type containerRecord struct {
	name    string
	reason  ending.Reason
	cause   ending.Cause
	endedAt time.Time
	seen    []ending.ID
}

// sighting is an ending that the ledger had not seen before.
type sighting struct {
	series series
	ending ending.Ending
}

// ledger knows which endings have been seen, and holds the counts. It does no I/O.
type ledger struct {
	lock     sync.Mutex
	pods     map[types.NamespacedName]podRecord
	counters map[series]counter
}

func newLedger() *ledger {
	return &ledger{pods: map[types.NamespacedName]podRecord{}, counters: map[series]counter{}}
}

func nameOf(pod *corev1.Pod) types.NamespacedName {
	return types.NamespacedName{Namespace: pod.Namespace, Name: pod.Name}
}

// observe returns the endings in a pod's status that are new. It does not count them.
func (l *ledger) observe(pod *corev1.Pod) (news []sighting) {
	l.lock.Lock()
	defer l.lock.Unlock()
	record := l.pods[nameOf(pod)]
	if record.uid != pod.UID { // a StatefulSet's new pod has the name of the old one
		record = podRecord{uid: pod.UID}
	}
	record.workload = ending.Workload(pod)
	for _, container := range ending.Containers(pod) {
		i := slices.IndexFunc(record.containers, func(c containerRecord) bool { return c.name == container.Name })
		// A container that has once ended under candor stays so, even if its later endings have no message.
		if i < 0 {
			if !container.UnderCandor || len(container.Endings) == 0 {
				continue
			}
			i, record.containers = len(record.containers), append(record.containers, containerRecord{name: container.Name})
		}
		for _, e := range container.Endings {
			if record.containers[i].add(e) {
				news = append(news, sighting{series{workload{pod.Namespace, record.workload}, container.Name, e.Reason, e.Cause}, e})
			}
		}
	}
	l.pods[nameOf(pod)] = record
	return news
}

// add reports whether the ending is new, and if so makes it the latest.
func (c *containerRecord) add(e ending.Ending) bool {
	if slices.Contains(c.seen, e.ID) {
		return false
	}
	c.seen = append(c.seen, e.ID)
	c.seen = slices.Delete(c.seen, 0, max(0, len(c.seen)-rememberedEndings))
	c.reason, c.cause, c.endedAt = e.Reason, e.Cause, e.EndedAt
	return true
}

func (l *ledger) count(s series, now time.Time) {
	l.lock.Lock()
	defer l.lock.Unlock()
	l.counters[s] = counter{l.counters[s].total + 1, now}
}

func (l *ledger) forgetPod(name types.NamespacedName) {
	l.lock.Lock()
	defer l.lock.Unlock()
	delete(l.pods, name)
}

// keepOnly forgets the pods that a new listing no longer has.
func (l *ledger) keepOnly(listed map[types.NamespacedName]bool) {
	l.lock.Lock()
	defer l.lock.Unlock()
	maps.DeleteFunc(l.pods, func(name types.NamespacedName, _ podRecord) bool { return !listed[name] })
}

// expireCounters drops the counters of workloads that are long gone, or else short-lived ones would make series without bound.
func (l *ledger) expireCounters(now time.Time) {
	l.lock.Lock()
	defer l.lock.Unlock()
	live := map[workload]bool{}
	for name, pod := range l.pods {
		live[workload{name.Namespace, pod.workload}] = true
	}
	for s, c := range l.counters {
		if live[s.workload] {
			l.counters[s] = counter{c.total, now}
		} else if now.Sub(c.neededAt) > counterRetention {
			delete(l.counters, s)
		}
	}
}
