//go:build k8s

package kubenode

import (
	"encoding/json"
	"time"
)

const podsURL = "http://127.0.0.1:10255/pods"

// PodStatus is the part of a pod's status that the tests read.
type PodStatus struct {
	PodIP             string
	ContainerStatuses []ContainerStatus
}

// ContainerStatus is what `kubectl describe` shows for a container.
type ContainerStatus struct {
	Name, ContainerID string
	RestartCount      int
	Started, Ready    bool
	State, LastState  State
}

// State has one field set, or none.
type State struct {
	Running    *struct{}                         `json:",omitempty"`
	Waiting    *struct{ Reason, Message string } `json:",omitempty"`
	Terminated *Terminated                       `json:",omitempty"`
}

// Terminated is how a container ended.
type Terminated struct {
	ExitCode        int
	Reason, Message string
}

// podStatus shares one request to the kubelet among all the tests that are waiting.
func (n *Node) podStatus(uid string) (PodStatus, error) {
	n.statusLock.Lock()
	defer n.statusLock.Unlock()
	if time.Since(n.statusTime) < pollInterval/2 {
		return n.statuses[uid], nil
	}
	reply, err := n.Get(podsURL)
	if err != nil {
		return PodStatus{}, err
	}
	var list struct {
		Items []struct {
			Metadata struct{ UID string }
			Status   PodStatus
		}
	}
	if err := json.Unmarshal([]byte(reply.Text), &list); err != nil {
		return PodStatus{}, err
	}
	n.statusTime, n.statuses = time.Now(), map[string]PodStatus{}
	for _, pod := range list.Items {
		n.statuses[pod.Metadata.UID] = pod.Status
	}
	return n.statuses[uid], nil
}
