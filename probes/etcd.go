package probes

import "net/http"

// askEtcd asks whether the member can read through the cluster. From 3.5 on, one
// that cannot takes 7 s to say so, which is longer than a check usually has.
func askEtcd(w *wire, c Check) (Result, error) {
	return judgeEtcd(get(w, c.address, "/health", ""))
}

// askEtcdAlone follows an askEtcd that timed out. It reads the member's own copy, which needs no other member.
func askEtcdAlone(w *wire, c Check) (Result, error) {
	result, err := judgeEtcd(get(w, c.address, "/health?serializable=true", ""))
	if result == (Result{State: Serving}) {
		result = Result{NotServing, "runs, but does not finish a read through the cluster in time: it lags, or has no quorum"}
	}
	return result, err
}

func judgeEtcd(status int, err error) (Result, error) {
	if err != nil {
		return Result{}, err
	}
	switch status {
	case http.StatusOK:
		return Result{State: Serving}, nil
	case http.StatusUnauthorized, http.StatusForbidden:
		return Result{Serving, "demands a login" + stateHidden}, nil
	case http.StatusServiceUnavailable:
		return Result{NotServing, "unhealthy: no leader, no quorum or an alarm"}, nil
	case http.StatusBadRequest: // how an HTTPS server may answer plain text
		err = errGarbled
	}
	return Result{NotServing, httpStatus(status)}, err
}
