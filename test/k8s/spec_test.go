//go:build k8s

package k8s

import (
	"encoding/json"
	"slices"
	"strings"
)

// The parts of Kubernetes' PodSpec that the cases use.
type (
	podSpec struct {
		Containers            []container `json:"containers"`
		Volumes               []volume    `json:"volumes"`
		GracePeriod           int         `json:"terminationGracePeriodSeconds"`
		ShareProcessNamespace bool        `json:"shareProcessNamespace"`
	}
	container struct {
		Name            string          `json:"name"`
		Image           string          `json:"image"`
		Command         []string        `json:"command"`
		Env             []variable      `json:"env,omitempty"`
		Mounts          []mount         `json:"volumeMounts,omitempty"`
		Resources       json.RawMessage `json:"resources,omitempty"`
		SecurityContext json.RawMessage `json:"securityContext,omitempty"`
		Startup         *probe          `json:"startupProbe,omitempty"`
		Liveness        *probe          `json:"livenessProbe,omitempty"`
		Readiness       *probe          `json:"readinessProbe,omitempty"`
	}
	variable struct {
		Name  string `json:"name"`
		Value string `json:"value"`
	}
	mount struct {
		Name string `json:"name"`
		Path string `json:"mountPath"`
	}
	volume struct {
		Name     string    `json:"name"`
		EmptyDir *struct{} `json:"emptyDir,omitempty"`
		HostPath *hostPath `json:"hostPath,omitempty"`
	}
	hostPath struct {
		Path string `json:"path"`
	}
	probe struct {
		Get      httpGet    `json:"httpGet,omitzero"`
		Exec     execAction `json:"exec,omitzero"`
		Period   int        `json:"periodSeconds"`
		Timeout  int        `json:"timeoutSeconds"`
		Failures int        `json:"failureThreshold"`
	}
	execAction struct {
		Command []string `json:"command"`
	}
	httpGet struct {
		Port int    `json:"port"`
		Path string `json:"path"`
	}
)

const (
	candorPort = 9770
	dbPort     = 8080
	healthURL  = "http://127.0.0.1:8080/health"
)

// httpProbe has a long time-out, so that a slow guest never fails it.
func httpProbe(port int, path string, failures int) *probe {
	return &probe{Get: httpGet{port, path}, Period: 3, Timeout: 60, Failures: failures}
}

// newSpec runs a command with emptyDirs at /state, /data and /scratch, and 96 MiB of memory.
func newSpec(image string, command ...string) *podSpec {
	spec := &podSpec{GracePeriod: 300, Containers: []container{{
		Name: "db", Image: image, Command: command, Resources: json.RawMessage(`{"limits":{"memory":"96Mi"}}`),
	}}}
	for _, name := range []string{"state", "data", "scratch"} {
		spec.Volumes = append(spec.Volumes, volume{Name: name, EmptyDir: &struct{}{}})
		spec.db().Mounts = append(spec.db().Mounts, mount{name, "/" + name})
	}
	return spec
}

func (s *podSpec) db() *container { return &s.Containers[0] }

// probeLiveness holds liveness back until the server is up, however long that takes.
func (s *podSpec) probeLiveness(port int, path string, failures int) *podSpec {
	s.db().Startup, s.db().Liveness = httpProbe(dbPort, "/health", 1000), httpProbe(port, path, failures)
	return s
}

// fromNode backs one of the volumes with a directory of the node.
func (s *podSpec) fromNode(name, path string) *podSpec {
	s.Volumes[slices.IndexFunc(s.Volumes, func(v volume) bool { return v.Name == name })] = volume{Name: name, HostPath: &hostPath{path}}
	return s
}

// underCandor takes more flags, then "--" and the command.
func underCandor(arguments ...string) *podSpec {
	return newSpec(dbImage, append([]string{
		"candor", "--name", "db", "--listen", ":9770", "--state-dir", "/state",
		"--ready", healthURL, "--check-interval", "3s", "--check-timeout", "1m",
	}, arguments...)...)
}

func underTini(command ...string) *podSpec {
	return newSpec(dbImage, append([]string{"tini", "-e", "143", "--"}, command...)...)
}

func underSupervisord(command ...string) *podSpec {
	spec := newSpec(supervisordImage, "supervisord", "-c", "/etc/supervisord.conf")
	spec.db().Env = []variable{{"DB_COMMAND", strings.Join(command, " ")}}
	// Python counts towards the limit, and the hog has to stay the largest process.
	spec.db().Resources = json.RawMessage(`{"limits":{"memory":"128Mi"}}`)
	return spec
}
