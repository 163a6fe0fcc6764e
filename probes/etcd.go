package probes

import "net/http"

// askEtcd asks whether this etcd member can make a read that needs the cluster's quorum. From etcd 3.5 on,
// a member that cannot takes 7 s to say so, which is longer than a check's usual timeout.
func askEtcd(w *wire, c Check) (Result, error) {
	return etcdResult(httpGet(w, c.address, "/health", ""))
}

// askEtcdMemberOnly is the fallback after askEtcd has timed out. It asks for a read of the member's own data, which needs no quorum.
func askEtcdMemberOnly(w *wire, c Check) (Result, error) {
	result, err := etcdResult(httpGet(w, c.address, "/health?serializable=true", ""))
	if result == healthy {
		result = notServing("runs, but does not finish a read through the cluster in time: it lags, or has no quorum")
	}
	return result, err
}

func etcdResult(status int, err error) (Result, error) {
	if err == nil && status == http.StatusServiceUnavailable {
		return notServing("unhealthy: no leader, no quorum or an alarm"), nil
	}
	return databaseResult(status, err)
}
