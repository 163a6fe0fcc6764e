package probes

import (
	"encoding/base64"
	"errors"
	"io"
	"net"
	"net/http"
	"strconv"
	"strings"
)

// askHTTP counts any status below 400 as serving, and follows no redirect.
func askHTTP(w *wire, c Check) (Result, error) {
	target, header := c.path, ""
	if c.query != "" {
		target += "?" + c.query
	}
	if c.user != "" || c.password != "" {
		header = "Authorization: Basic " + base64.StdEncoding.EncodeToString([]byte(c.user+":"+c.password)) + "\r\n"
	}
	status, err := httpGet(w, c.address, target, header)
	switch {
	case err != nil:
		return Result{}, err
	case status >= http.StatusBadRequest:
		return noAnswer(httpStatus(status)), nil
	}
	return healthy, nil
}

// askElasticsearch asks for the node's name and version, which says nothing of its cluster. OpenSearch answers the same.
func askElasticsearch(w *wire, c Check) (Result, error) {
	return optionalRouteResult(httpGet(w, c.address, "/", ""))
}

// askClickHouse asks the one route that needs no login.
func askClickHouse(w *wire, c Check) (Result, error) {
	return optionalRouteResult(httpGet(w, c.address, "/ping", ""))
}

// optionalRouteResult is databaseResult for a route that a server's settings or modules can leave out.
func optionalRouteResult(status int, err error) (Result, error) {
	if status == http.StatusNotFound || status == http.StatusMethodNotAllowed {
		return serving(httpStatus(status) + stateUnknown), nil
	}
	return databaseResult(status, err)
}

// databaseResult reads the status from a database that speaks HTTP. Unlike for askHTTP, any status shows that it is alive.
func databaseResult(status int, err error) (Result, error) {
	if err != nil {
		return Result{}, err
	}
	switch status {
	case http.StatusOK:
		return healthy, nil
	case http.StatusUnauthorized, http.StatusForbidden:
		return serving("demands a login" + stateUnknown), nil
	case http.StatusTooManyRequests:
		return serving("overloaded"), nil
	case http.StatusBadRequest: // An HTTPS server may answer plain text with this status.
		err = errWrongProtocol
	}
	return notServing(httpStatus(status)), err
}

// httpGet sends a GET and returns the first status that is not 1xx. It does without http.Client, which would enlarge the binary.
func httpGet(w *wire, address, target, header string) (int, error) {
	err := w.send("GET " + target + " HTTP/1.1\r\nHost: " + address +
		"\r\nUser-Agent: candor\r\nAccept: */*\r\nConnection: close\r\n" + header + "\r\n")
	for err == nil {
		var reply *http.Response
		reply, err = http.ReadResponse(w.Reader, nil) //nolint:bodyclose // closing would wait for an endless body
		if err != nil {
			break
		}
		if reply.StatusCode >= http.StatusOK {
			// Read the body, since a close with unread data resets the connection, which servers log.
			// A body of unknown length (-1) may never end, and is not read.
			_, _ = io.CopyN(io.Discard, w, reply.ContentLength)
			return reply.StatusCode, nil
		}
	}
	if _, broken := errors.AsType[*net.OpError](err); !broken && !isClosed(err) {
		err = errWrongProtocol // net/http's error quotes the reply, which may echo a password in the request.
	}
	return 0, err
}

func httpStatus(code int) string {
	return strings.TrimSpace("HTTP " + strconv.Itoa(code) + " " + http.StatusText(code))
}
