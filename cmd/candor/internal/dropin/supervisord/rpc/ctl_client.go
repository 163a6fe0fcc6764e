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
	"strings"
	"time"

	"github.com/candor-init/candor/cmd/candor/internal/dropin/supervisord/conf"
)

const (
	maxResponseSize = 8 << 20
	dialTimeout     = 30 * time.Second
)

var errUnauthorized = errors.New("the server wants a username and password")

// client makes one connection per call. http.Client would add much to the binary's size.
type client struct {
	network, address string
	url              string // without any password
	credentials      conf.Credentials
}

func newClient(settings conf.Client) (*client, error) {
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

func (c *client) call(method string, args ...string) (Value, error) {
	var params []Value
	for _, arg := range args {
		params = append(params, String(arg))
	}
	return c.callWith(method, params...)
}

func (c *client) callWith(method string, params ...Value) (Value, error) {
	reply, err := c.request("POST /RPC2", EncodeCall("supervisor."+method, params...))
	if err != nil {
		return Value{}, err
	}
	defer reply.Close()
	body, err := io.ReadAll(io.LimitReader(reply, maxResponseSize))
	if err != nil || len(body) == maxResponseSize {
		return Value{}, fmt.Errorf("the answer from %s is cut short or over 8 MiB; look in the server's log", c.url)
	}
	result, err := DecodeResponse(body)
	if err != nil && codeOf(err) == 0 {
		err = fmt.Errorf("cannot read the answer from %s: %w", c.url, err)
	}
	return result, err
}

// reply is the body of a response, with its connection.
type reply struct {
	io.Reader
	io.Closer
}

// request has no deadline once connected: a database may take hours to stop.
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
	// A write that fails leaves no answer to read, or a refusal that says more.
	_, _ = fmt.Fprintf(conn, "%s HTTP/1.1\r\n%sContent-Length: %d\r\n\r\n%s", methodAndPath, headers, len(body), body)
	headerLimit := &io.LimitedReader{R: conn, N: maxResponseSize}
	response, err := http.ReadResponse(bufio.NewReader(headerLimit), nil) //nolint:bodyclose // closing the connection does that
	headerLimit.N = math.MaxInt64
	switch {
	case err != nil:
		err = fmt.Errorf("no HTTP answer from %s: %w", c.url, err)
	case response.StatusCode == http.StatusOK:
		return reply{response.Body, conn}, nil
	case response.StatusCode == http.StatusUnauthorized:
		err = errUnauthorized
	default:
		err = fmt.Errorf("%s answered with HTTP status %d; check that it is supervisord, and any name given", c.url, response.StatusCode)
	}
	_ = conn.Close()
	return nil, err
}

// codeOf returns Success for no error, a fault's code, or 0 for any other error.
func codeOf(err error) Code {
	if err == nil {
		return Success
	}
	if fault, ok := errors.AsType[*Fault](err); ok {
		return fault.Code
	}
	return 0
}
