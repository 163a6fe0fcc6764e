package probes

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"slices"
	"strconv"
	"strings"
)

const acceptedSpecs = "accepted: tcp://HOST:PORT, http(s)://HOST:PORT/PATH, file:PATH, exec:COMMAND LINE, notify, " +
	"or postgres, mysql, redis, zookeeper, etcd, mongodb, cql, kafka, amqp, elasticsearch or clickhouse + ://HOST:PORT"

// Parse makes a Check from a spec, which is file:PATH or a URL with one of the schemes tcp, http,
// https, postgres, mysql, redis, zookeeper, etcd, mongodb, cql, kafka, amqp, elasticsearch and clickhouse.
// A missing port is the protocol's usual one. postgres+unix:///PATH names a Unix socket,
// as do mysql+unix, redis+unix and mongodb+unix. A Postgres URL with no role gets
// $POSTGRES_USER, or else postgres. A Redis URL with no password gets that of
// $REDISCLI_AUTH or $REDIS_PASSWORD, or of their Valkey equivalents, and uses it
// only with a server on this machine. Each variable may instead be given as a file, as in $POSTGRES_USER_FILE.
//
// An error quotes no part of spec, since a malformed URL can hold a password anywhere.
func Parse(spec string) (Check, error) {
	if path, ok := strings.CutPrefix(spec, "file:"); ok {
		return parseFile(path)
	}
	scheme, rest, ok := strings.Cut(spec, "://")
	scheme, overUnix := strings.CutSuffix(strings.ToLower(scheme), "+unix")
	i := slices.IndexFunc(protocols, func(p protocol) bool { return p.scheme == scheme && (p.hasUnixScheme || !overUnix) })
	if !ok || i < 0 {
		return Check{}, errors.New("unknown kind of check; " + acceptedSpecs)
	}
	p := &protocols[i]

	// An @ after the first /, ? or # is refused. In redis://user:12/34@host the writer means the password 12/34, but url.Parse would read
	// host "user" and port 12.
	authorityEnd := strings.IndexAny(rest, "/?#")
	u, err := url.Parse(spec)
	if err != nil || authorityEnd >= 0 && strings.Contains(rest[authorityEnd:], "@") {
		return Check{}, fmt.Errorf("malformed URL; write %s://HOST:PORT, and percent-encode special characters in a password or path (@ is %%40, / is %%2F)", p.scheme)
	}
	c := Check{protocol: p, network: "tcp"}
	if overUnix {
		if u.Host != "" || u.Path == "" {
			return Check{}, fmt.Errorf("needs the socket's whole path; write %s+unix:///PATH", p.scheme)
		}
		c.network, c.address, c.name = "unix", u.Path, p.scheme+"+unix://"+u.EscapedPath()
		u.Path = "" // The socket's path must not be taken for the name of a database.
	} else {
		c.address, err = p.hostPort(u)
		if err != nil {
			return Check{}, err
		}
		c.name = p.scheme + "://" + c.address
	}
	password, hasPassword := u.User.Password()
	switch p.scheme {
	case "http", "https":
		c.user, c.password = u.User.Username(), password
		c.path, c.query = cmp.Or(u.EscapedPath(), "/"), strings.ReplaceAll(u.RawQuery, " ", "%20")
		c.name += u.EscapedPath()
	case "redis":
		if u.User != nil && !hasPassword {
			return Check{}, errors.New("a colon must come before the password; write redis://:PASSWORD@HOST:PORT or redis://USER:PASSWORD@HOST:PORT")
		}
		c.user, c.password = u.User.Username(), password
		if u.User == nil {
			c.localPassword = Launch{Environ: os.Environ()}.redisPassword()
		}
	case "postgres":
		c.user = u.User.Username()
		if c.user == "" {
			c.user = Launch{Environ: os.Environ()}.postgresRole()
		}
		c.path = cmp.Or(strings.TrimPrefix(u.Path, "/"), "postgres")
		c.name += strings.TrimSuffix(u.EscapedPath(), "/")
		if strings.Contains(c.user+c.path, "\x00") {
			return Check{}, errors.New("a role or database cannot contain %00; write postgres://USER@HOST:PORT/DATABASE")
		}
	}
	return c, nil
}

func parseFile(path string) (Check, error) {
	if strings.HasPrefix(path, "///") { // The spec was written as a URL, file:///PATH.
		path = path[2:]
	}
	if path == "" {
		return Check{}, errors.New("the path is missing; write file:PATH")
	}
	return Check{path: path, name: "file:" + printable(path)}, nil
}

// hostPort validates the URL's host and port, and fills in the default port.
func (p *protocol) hostPort(u *url.URL) (string, error) {
	host := u.Hostname()
	unbracketedIPv6 := strings.Contains(host, ":") && !strings.HasPrefix(u.Host, "[")
	if host == "" || unbracketedIPv6 || strings.Contains(host, ",") || host != printable(host) {
		return "", fmt.Errorf("needs one host; write %s://HOST:PORT, with a HOST such as 127.0.0.1 or [::1]", p.scheme)
	}
	port, err := strconv.ParseUint(cmp.Or(u.Port(), p.defaultPort), 10, 16)
	if err != nil || port == 0 {
		return "", fmt.Errorf("needs a port from 1 to 65535; write %s://HOST:PORT", p.scheme)
	}
	return net.JoinHostPort(host, strconv.FormatUint(port, 10)), nil
}
