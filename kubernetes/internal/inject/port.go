package inject

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

const portName = "candor"

// declarePort adds the port that the annotation candor/listen asks for, so that a PodMonitor can name it, and reports whether it did.
// candor does not start if its port is in use, and a database does not start if candor has taken its port.
func declarePort(spec *corev1.PodSpec, c *corev1.Container, address string) (bool, error) {
	port := portOf(address)
	if port == 0 {
		return false, nil
	}
	taken := fmt.Errorf("another program has the port %d; give %slisten a free one, or name the port %s", port, annotationPrefix, portName)
	if slices.ContainsFunc(databases, func(db *database) bool { return db.port == port }) {
		return false, taken
	}
	isDeclared := false
	for _, other := range longRunning(spec) {
		for _, p := range other.Ports {
			if p.ContainerPort == port && (other != c || p.Name != portName) {
				return false, taken
			}
			isDeclared = isDeclared || p.Name == portName
		}
	}
	if isDeclared {
		return false, nil
	}
	c.Ports = append(c.Ports, corev1.ContainerPort{Name: portName, ContainerPort: port})
	return true, nil
}

// portOf returns the port of an address that has passed its form, or 0 for one such as "off".
func portOf(address string) int32 {
	port, _ := strconv.ParseUint(address[strings.LastIndex(address, ":")+1:], 10, 16)
	return int32(port)
}
