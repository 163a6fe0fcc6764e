package probes

import (
	"errors"
	"os"
	"strconv"
	"strings"
)

const setPassword = "; set REDISCLI_AUTH, or use a redis://USER:PASSWORD@ check"

func askRedis(w *wire, c Check) (Result, error) {
	if c.imagePassword != "" && isLocal(w.to) {
		c.password = c.imagePassword
	}
	reply, err := redisCommand(w, "PING")
	// The password goes only to a server that asks, so never in plain text to a TLS port.
	if err == nil && c.user+c.password != "" && (strings.HasPrefix(reply, "-NOAUTH") || strings.HasPrefix(reply, "-NOPERM")) {
		auth := []string{"AUTH", c.user, c.password}
		if c.user == "" { // the only form before Redis 6
			auth = []string{"AUTH", c.password}
		}
		reply, err = redisCommand(w, auth...)
		if err != nil {
			return Result{}, err
		}
		if reply != "+OK" {
			return Result{Serving, "rejects the check's password" + stateHidden + setPassword}, nil
		}
		reply, err = redisCommand(w, "PING")
	}
	if err != nil {
		return Result{}, err
	}
	if reply == "+PONG" {
		return inspectRedis(w)
	}
	return judgeRedisError(reply)
}

// inspectRedis looks behind a PONG, which a replica also gives while it has none of the data.
func inspectRedis(w *wire) (Result, error) {
	info, err := redisReport(w, "INFO")
	switch {
	case errors.Is(err, os.ErrDeadlineExceeded):
		return Result{}, err
	case errors.Is(err, errRefused):
		return Result{Serving, "refuses INFO, so a replica that has never synced would pass"}, nil
	case err != nil: // a proxy may know no more than PING
		return Result{State: Serving}, nil
	}
	if info["master_link_status"] == "down" {
		// A link that was never up is down since -1, and before Redis 6.2 since 1970.
		downFor, _ := strconv.Atoi(info["master_link_down_since_seconds"])
		uptime, _ := strconv.Atoi(info["uptime_in_seconds"])
		switch {
		case downFor >= 0 && downFor <= uptime+1:
			return Result{Serving, "is a replica that has lost its primary"}, nil
		case info["master_sync_in_progress"] == "1":
			return Result{NotServing, "is a replica in its first sync"}, nil
		case !hasKeys(info):
			return Result{NotServing, "is a replica with no keys that has never synced with its primary"}, nil
		}
		return Result{Serving, "is a replica that has not reached its primary, and serves the keys that it had before"}, nil
	}
	if info["cluster_enabled"] == "1" {
		cluster, _ := redisReport(w, "CLUSTER", "INFO")
		if cluster["cluster_state"] == "fail" {
			return Result{Serving, clusterDown}, nil
		}
	}
	return Result{State: Serving}, nil
}

// clusterDown is only a remark, because a cluster forms and mends through nodes that must be reachable.
const clusterDown = "CLUSTERDOWN: its cluster has not formed, or has lost a slot"

func hasKeys(info map[string]string) bool {
	for name, value := range info {
		if strings.HasPrefix(name, "db") && strings.HasPrefix(value, "keys=") {
			return true
		}
	}
	return false
}

var errRefused = errors.New("the command is refused")

// redisReport runs a command whose reply is lines of name:value.
func redisReport(w *wire, words ...string) (map[string]string, error) {
	header, err := redisExchange(w, "$+-", words)
	if err != nil {
		return nil, err
	}
	if header[0] == '-' {
		return nil, errRefused
	}
	length, err := strconv.ParseUint(header[1:], 10, 16)
	if err != nil {
		return nil, errGarbled
	}
	text, err := w.take(uint32(length) + 2)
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

// redisCommand runs a command whose reply is one line.
func redisCommand(w *wire, words ...string) (string, error) { return redisExchange(w, "+-", words) }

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
		return "", errGarbled
	}
	line, err := w.ReadString('\n')
	return strings.TrimRight(line, "\r\n"), err
}

// judgeRedisError passes on no more than an error's code, as its text can quote a command or a user.
func judgeRedisError(reply string) (Result, error) {
	code, text, _ := strings.Cut(reply, " ")
	switch {
	case code == "-CLUSTERDOWN":
		return Result{Serving, clusterDown}, nil
	case code == "-NOAUTH", code == "-NOPERM":
		return Result{Serving, "demands a login that may PING" + stateHidden + setPassword}, nil
	case strings.HasPrefix(text, "max number of clients"):
		return Result{Serving, tooManyConnections}, nil
	case strings.HasPrefix(text, "unknown command"):
		return Result{Serving, "has PING disabled" + stateHidden}, nil
	case code == "-LOADING":
		return Result{NotServing, "LOADING: reading its data into memory"}, nil
	case code == "-BUSY":
		return Result{NotServing, "BUSY: running a long script"}, nil
	case code == "-MISCONF":
		return Result{NotServing, "MISCONF: cannot save to disk"}, nil
	case code == "-MASTERDOWN":
		return Result{NotServing, "MASTERDOWN: has lost its primary"}, nil
	case code == "-DENIED":
		return Result{NotServing, "DENIED: in protected mode, which serves only loopback"}, nil
	case len(code) > 1 && strings.TrimRight(code, "ABCDEFGHIJKLMNOPQRSTUVWXYZ") == "-":
		return Result{NotServing, "answers PING with " + code[1:]}, nil
	}
	return Result{}, errGarbled
}
