package probes

import (
	"bufio"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"net/netip"
	"slices"
	"syscall"
)

// maxReply is the most bytes that a check reads from one connection.
const maxReply = 64 << 10

var errWrongProtocol = errors.New("the reply is not in this protocol; is the port right?")

// wire is a connection as askPostgres, askRedis and the like see it: buffered, limited to maxReply, and decrypted if it uses TLS.
type wire struct {
	*bufio.Reader
	out           io.Writer
	local, remote netip.Addr

	// wasServing means that the server has been serving ever since its last answer to this check.
	wasServing bool

	// For MySQL only: whether the server delays failed logins, and the accounts to try on a MariaDB (which may be nil).
	connectionControl *connectionControl
	keyring           *Keyring

	// serverClose says whether the check, once it has its answer, waits for the server to close its end before it connects again. Only
	// askPostgres and askMySQL set it. The zero value means no wait.
	serverClose serverClose
	// beforeClose, if set together with serverClose, runs in the background after the check has returned its result. askMySQL uses it to log
	// in, so that the server does not count the connection as a failure.
	beforeClose func()
}

func newWire(conn io.ReadWriter) *wire {
	w := &wire{Reader: new(bufio.Reader), connectionControl: &connectionControl{}}
	w.attach(conn)
	return w
}

// attach makes w read from and write to conn, with a fresh allowance of maxReply bytes.
func (w *wire) attach(conn io.ReadWriter) {
	w.Reset(io.LimitReader(conn, maxReply))
	w.out = conn
}

func (w *wire) send(request string) error {
	_, err := io.WriteString(w.out, request)
	return err
}

// receive reads exactly n bytes. n may come from the server, so it is validated before anything is allocated.
func (w *wire) receive(n uint32) ([]byte, error) {
	if n > maxReply {
		return nil, errWrongProtocol
	}
	data := make([]byte, n)
	_, err := io.ReadFull(w, data)
	return data, err
}

// exchange sends a request and reads the fixed-size header of the reply.
func (w *wire) exchange(request string, headerSize uint32) ([]byte, error) {
	if err := w.send(request); err != nil {
		return nil, err
	}
	return w.receive(headerSize)
}

// askOverTLS makes a TLS handshake on conn, and then speaks the check's protocol through w.
func (c Check) askOverTLS(conn net.Conn, w *wire) (Result, error) {
	if start := c.protocol.startTLS; start != nil {
		if err := start(conn); err != nil {
			return Result{}, err
		}
	}
	host, _, _ := net.SplitHostPort(c.address)
	wantsCertificate := false
	secured := tls.Client(conn, &tls.Config{
		ServerName:         host,
		InsecureSkipVerify: true, // A certificate rarely names 127.0.0.1. The kubelet's HTTPS probes skip verification too.
		GetClientCertificate: func(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
			wantsCertificate = true
			return &tls.Certificate{}, nil
		},
	})
	defer func() { _ = secured.CloseWrite() }() // Servers log a close that comes without TLS's close_notify.

	var result Result
	err := secured.Handshake()
	if err == nil {
		w.attach(secured)
		result, err = c.protocol.ask(w, c)
	}
	if err == nil || result.State != NoAnswer || c.protocol.tls == tlsAlways {
		return result, err
	}
	// Only a running server asks for a client certificate or sends a TLS alert. So either one counts as Serving, although the request itself
	// got no reply.
	switch {
	case wantsCertificate && (isTLSAlert(err) || isClosed(err)):
		return serving("demands a TLS client certificate" + stateUnknown), nil
	case isTLSAlert(err):
		return serving("refuses the check's TLS handshake" + stateUnknown), nil
	}
	return result, err
}

// isTLSAlert recognises an alert from the peer, for which crypto/tls exports no type.
func isTLSAlert(err error) bool {
	op, ok := errors.AsType[*net.OpError](err)
	return ok && op.Op == "remote error"
}

// isClosed reports whether err means that the peer closed or reset the connection.
func isClosed(err error) bool {
	return errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) ||
		errors.Is(err, syscall.ECONNRESET) || errors.Is(err, syscall.EPIPE)
}

// isLocal reports whether an address is one of this network namespace's own.
func isLocal(ip netip.Addr) bool {
	if ip.IsLoopback() {
		return true
	}
	own, _ := net.InterfaceAddrs()
	return slices.ContainsFunc(own, func(address net.Addr) bool {
		network, ok := address.(*net.IPNet)
		return ok && network.IP.Equal(ip.AsSlice())
	})
}

// ipOf returns the IP address of one end of a connection. A Unix socket counts as loopback.
func ipOf(address net.Addr) netip.Addr {
	if _, ok := address.(*net.UnixAddr); ok {
		return netip.IPv6Loopback()
	}
	tcp, _ := address.(*net.TCPAddr)
	return tcp.AddrPort().Addr().Unmap()
}
