package probes

import "strings"

// askZooKeeper sends the four-letter command srvr. The usual one, ruok, is off by default, and answers "imok" even with no quorum.
func askZooKeeper(w *wire, _ Check) (Result, error) {
	// The newline makes five bytes, the size of a TLS record header. With only four, a TLS port would wait for ever.
	if err := w.send("srvr\n"); err != nil {
		return Result{}, err
	}
	var result Result
	for first := true; ; first = false {
		line, err := w.ReadString('\n')
		switch {
		case strings.HasPrefix(line, "Mode: read-only"):
			result = notServing("read-only: has no quorum")
		case strings.HasPrefix(line, "Mode: "):
			result = healthy
		case strings.Contains(line, "not currently serving"): // Return at once, as a server that is starting may never hang up.
			return notServing("not currently serving requests: starting, or has no quorum"), nil
		case strings.Contains(line, "not in the whitelist"):
			result = serving("has srvr disabled" + stateUnknown)
		case first && line != "" && !strings.Contains(strings.ToLower(line), "zookeeper"):
			return Result{}, errWrongProtocol
		}
		// The server hangs up when it is done, and logs an error if the client does so first.
		if err != nil && result.State != NoAnswer {
			return result, nil
		} else if err != nil {
			return Result{}, err
		}
	}
}
