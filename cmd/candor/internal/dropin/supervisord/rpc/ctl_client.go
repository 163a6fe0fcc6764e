package rpc

import (
	"bufio"
	"cmp"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"math"
	"net"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/candor-init/candor/cmd/candor/internal/dropin/supervisord/conf"
)

const (
	maxResponseSize = 8 << 20
	dialTimeout     = 30 * time.Second
)

var errUnauthorized = errors.New("the server wants a username and password")

// client makes XML-RPC calls, each on a connection of its own. It writes HTTP by hand, because http.Client would add much to the binary.
type client struct {
	network, address string
	url              string // The server's URL for messages, without any password.
	credentials      conf.Credentials
}

// newClient configures a client from the [supervisorctl] section of supervisord.conf. Command-line options override that section.
func newClient(options map[string]string) (*client, error) {
	settings, err := conf.LoadClient(options["configuration"], os.Environ())
	if err != nil {
		return nil, err
	}
	settings.ServerURL = cmp.Or(options["serverurl"], settings.ServerURL)
	settings.Username = cmp.Or(options["username"], settings.Username)
	settings.Password = cmp.Or(options["password"], settings.Password)
	if path, ok := strings.CutPrefix(settings.ServerURL, "unix://"); ok && path != "" {
		return &client{"unix", path, settings.ServerURL, settings.Credentials}, nil
	}
	parsed, err := url.Parse(settings.ServerURL)
	if err != nil || parsed.Scheme != "http" || parsed.Hostname() == "" {
		return nil, errors.New("the server's URL must be http://HOST:PORT or unix://PATH")
	}
	parsed.User = nil
	address := net.JoinHostPort(parsed.Hostname(), cmp.Or(parsed.Port(), "80"))
	return &client{"tcp", address, parsed.String(), settings.Credentials}, nil
}

// call calls a method of the namespace "supervisor". An XML-RPC error response is returned as a *fault.
func (c *client) call(method string, params ...value) (value, error) {
	reply, err := c.request("POST /RPC2", encodeCall("supervisor."+method, params...))
	if err != nil {
		return value{}, err
	}
	defer reply.Close()
	body, err := io.ReadAll(io.LimitReader(reply, maxResponseSize))
	if err != nil || len(body) == maxResponseSize {
		return value{}, fmt.Errorf("the answer from %s is cut short or over 8 MiB; look in the server's log", c.url)
	}
	result, err := decodeResponse(body)
	if err != nil && codeOf(err) == notAFault {
		err = fmt.Errorf("cannot read the answer from %s: %w", c.url, err)
	}
	return result, err
}

// responseBody reads an HTTP response's body, and closes its connection.
type responseBody struct {
	io.Reader
	io.Closer
}

// request sends an HTTP request, and returns the response's body. It has no timeout once connected: a database may take hours to stop.
func (c *client) request(methodAndPath string, body []byte) (io.ReadCloser, error) {
	headers := "Host: localhost\r\nContent-Type: text/xml\r\n"
	if c.credentials != (conf.Credentials{}) {
		pair := c.credentials.Username + ":" + c.credentials.Password
		headers += "Authorization: Basic " + base64.StdEncoding.EncodeToString([]byte(pair)) + "\r\n"
	}
	conn, err := net.DialTimeout(c.network, c.address, dialTimeout)
	if err != nil {
		return nil, err
	}
	// A failed write is ignored: either the read below fails too, or it finds an error response that explains more.
	_, _ = fmt.Fprintf(conn, "%s HTTP/1.1\r\n%sContent-Length: %d\r\n\r\n%s", methodAndPath, headers, len(body), body)
	headerLimit := &io.LimitedReader{R: conn, N: maxResponseSize}
	response, err := http.ReadResponse(bufio.NewReader(headerLimit), nil) //nolint:bodyclose // Closing the connection closes the body.
	headerLimit.N = math.MaxInt64
	switch {
	case err != nil:
		err = fmt.Errorf("no HTTP answer from %s: %w", c.url, err)
	case response.StatusCode == http.StatusOK:
		return responseBody{response.Body, conn}, nil
	case response.StatusCode == http.StatusUnauthorized:
		err = errUnauthorized
	default:
		err = fmt.Errorf("%s answered with HTTP status %d; check that it is supervisord, and any name given", c.url, response.StatusCode)
	}
	_ = conn.Close()
	return nil, err
}
