package probes

import (
	"errors"
	"os"
	"strconv"
	"strings"
)

const redisPasswordAdvice = "; set REDISCLI_AUTH, or use a redis://USER:PASSWORD@ check"

// askRedis sends PING, logs in if the server demands that, and after a PONG goes on to INFO.
func askRedis(w *wire, c Check) (Result, error) {
	if c.localPassword != "" && isLocal(w.remote) {
		c.password = c.localPassword
	}
	reply, err := redisLine(w, "PING")
	// The password is sent only after the server has demanded it in Redis's protocol, so a TLS port never gets it in plain text.
	demandsLogin := strings.HasPrefix(reply, "-NOAUTH") || strings.HasPrefix(reply, "-NOPERM")
	if err == nil && demandsLogin && c.user+c.password != "" {
		auth := []string{"AUTH", c.user, c.password}
		if c.user == "" { // Redis before 6 knows only this form.
			auth = []string{"AUTH", c.password}
		}
		reply, err = redisLine(w, auth...)
		if err != nil {
			return Result{}, err
		}
		if reply != "+OK" {
			return serving("rejects the check's password" + stateUnknown + redisPasswordAdvice), nil
		}
		reply, err = redisLine(w, "PING")
	}
	if err != nil {
		return Result{}, err
	}
	if reply == "+PONG" {
		return askRedisInfo(w)
	}
	return redisErrorResult(reply)
}

// askRedisInfo reads the state of replication and of the cluster, since a replica answers PONG even while it has none of the data.
func askRedisInfo(w *wire) (Result, error) {
	info, err := redisFields(w, "INFO")
	switch {
	case errors.Is(err, os.ErrDeadlineExceeded):
		return Result{}, err
	case errors.Is(err, errCommandRefused):
		return serving("refuses INFO, so a replica that has never synced would pass"), nil
	case err != nil: // A proxy may know no command but PING.
		return healthy, nil
	}
	if info["master_link_status"] == "down" {
		// If the link to the primary was never up, downFor is -1, or before Redis 6.2 the seconds since 1970, which exceeds the uptime.
		downFor, _ := strconv.Atoi(info["master_link_down_since_seconds"])
		uptime, _ := strconv.Atoi(info["uptime_in_seconds"])
		switch {
		case downFor >= 0 && downFor <= uptime+1:
			return serving("is a replica that has lost its primary"), nil
		case info["master_sync_in_progress"] == "1":
			return notServing("is a replica in its first sync"), nil
		case !hasKeys(info):
			return notServing("is a replica with no keys that has never synced with its primary"), nil
		}
		return serving("is a replica that has not reached its primary, and serves the keys that it had before"), nil
	}
	if info["cluster_enabled"] == "1" {
		cluster, _ := redisFields(w, "CLUSTER", "INFO")
		if cluster["cluster_state"] == "fail" {
			return serving(clusterDown), nil
		}
	}
	return healthy, nil
}

// clusterDown is the Detail for a node whose cluster is down. The node still counts as Serving: failing readiness would take it out of its
// Kubernetes Service, and the nodes must reach each other to recover.
const clusterDown = "CLUSTERDOWN: its cluster has not formed, or has lost a slot"

func hasKeys(info map[string]string) bool {
	for name, value := range info {
		if strings.HasPrefix(name, "db") && strings.HasPrefix(value, "keys=") {
			return true
		}
	}
	return false
}

var errCommandRefused = errors.New("the command is refused")

// redisFields runs a command whose reply is lines of name:value.
func redisFields(w *wire, words ...string) (map[string]string, error) {
	header, err := redisExchange(w, "$+-", words)
	if err != nil {
		return nil, err
	}
	if header[0] == '-' {
		return nil, errCommandRefused
	}
	length, err := strconv.ParseUint(header[1:], 10, 16)
	if err != nil {
		return nil, errWrongProtocol
	}
	text, err := w.receive(uint32(length) + 2)
	if err != nil {
		return nil, err
	}
	fields := map[string]string{}
	for line := range strings.Lines(string(text)) {
		name, value, _ := strings.Cut(strings.TrimSpace(line), ":")
		fields[name] = value
	}
	return fields, nil
}

// redisLine runs a command whose reply is one line.
func redisLine(w *wire, words ...string) (string, error) { return redisExchange(w, "+-", words) }

// redisExchange returns the first line of a reply, which must start with one of the bytes in kinds.
func redisExchange(w *wire, kinds string, words []string) (string, error) {
	request := "*" + strconv.Itoa(len(words)) + "\r\n"
	for _, word := range words {
		request += "$" + strconv.Itoa(len(word)) + "\r\n" + word + "\r\n"
	}
	if err := w.send(request); err != nil {
		return "", err
	}
	first, err := w.Peek(1)
	if err != nil {
		return "", err
	}
	if strings.IndexByte(kinds, first[0]) < 0 {
		return "", errWrongProtocol
	}
	line, err := w.ReadString('\n')
	return strings.TrimRight(line, "\r\n"), err
}

// redisErrorResult turns an error reply into a result. It quotes at most the error's code, such as LOADING, since results are logged and
// served over HTTP, and the rest of the reply may name a command or a user.
func redisErrorResult(reply string) (Result, error) {
	code, text, _ := strings.Cut(reply, " ")
	switch {
	case code == "-CLUSTERDOWN":
		return serving(clusterDown), nil
	case code == "-NOAUTH", code == "-NOPERM":
		return serving("demands a login that may PING" + stateUnknown + redisPasswordAdvice), nil
	case strings.HasPrefix(text, "max number of clients"):
		return serving(tooManyConnections), nil
	case strings.HasPrefix(text, "unknown command"):
		return serving("has PING disabled" + stateUnknown), nil
	case code == "-LOADING":
		return notServing("LOADING: reading its data into memory"), nil
	case code == "-BUSY":
		return notServing("BUSY: running a long script"), nil
	case code == "-MISCONF":
		return notServing("MISCONF: cannot save to disk"), nil
	case code == "-MASTERDOWN":
		return notServing("MASTERDOWN: has lost its primary"), nil
	case code == "-DENIED":
		return notServing("DENIED: in protected mode, which serves only loopback"), nil
	case len(code) > 1 && strings.TrimRight(code, "ABCDEFGHIJKLMNOPQRSTUVWXYZ") == "-":
		return notServing("answers PING with " + code[1:]), nil
	}
	return Result{}, errWrongProtocol
}
