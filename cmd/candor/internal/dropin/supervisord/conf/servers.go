package conf

import (
	"cmp"
	"io/fs"
	"strings"
)

func (l *loader) servers() (unix []UnixServer, inet []InetServer) {
	enabled := false
	if section := l.doc.byName["rpcinterface:supervisor"]; section != nil {
		factory := get(l.scope(section), "supervisor.rpcinterface_factory", "", parseText)
		enabled = strings.ReplaceAll(factory, " ", "") == "supervisor.rpcinterface:make_main_rpcinterface"
		section.used = enabled
	}
	for _, section := range l.doc.sections {
		switch {
		case strings.HasPrefix(section.name, "unix_http_server"):
			unix = append(unix, l.scope(section).unixServer())
		case strings.HasPrefix(section.name, "inet_http_server"):
			inet = append(inet, l.scope(section).inetServer())
		default:
			continue
		}
		if !enabled {
			l.warn(section.Position, "["+section.name+"] is ignored: candor has no web page, and supervisorctl needs "+
				"[rpcinterface:supervisor] with supervisor.rpcinterface_factory=supervisor.rpcinterface:make_main_rpcinterface")
		}
	}
	if !enabled {
		return nil, nil
	}
	return unix, inet
}

func (s *scope) unixServer() UnixServer {
	s.require("file")
	owner := get(s, "chown", owner{-1, -1}, parseOwner)
	return UnixServer{
		Path:        get(s, "file", "", func(text string) (string, error) { return s.parsePath(trim(text)) }),
		Mode:        *get(s, "chmod", new(fs.FileMode(0o700)), parseMode),
		UID:         owner.uid,
		GID:         owner.gid,
		Credentials: s.credentials(),
	}
}

func (s *scope) inetServer() InetServer {
	s.require("port")
	server := get(s, "port", InetServer{}, parseInet)
	server.Credentials = s.credentials()
	return server
}

func (s *scope) credentials() *Credentials {
	if s.has("username") || s.has("password") {
		s.require("username")
		s.require("password")
	}
	c := Credentials{get(s, "username", "", parseText), get(s, "password", "", parseText)}
	if c == (Credentials{}) {
		return nil
	}
	return &c
}

// serverURL is the address that programs are told: the first socket, else the last port.
func (c *Config) serverURL() string {
	if len(c.UnixServers) > 0 {
		return "unix://" + c.UnixServers[0].Path
	}
	if len(c.InetServers) == 0 {
		return ""
	}
	server := c.InetServers[len(c.InetServers)-1]
	server.Host = cmp.Or(server.Host, "localhost")
	return "http://" + server.Address()
}

// DefaultServerURL is where supervisorctl looks when nothing says otherwise.
const DefaultServerURL = "http://localhost:9001"

// Client is the [supervisorctl] section.
type Client struct {
	ServerURL string
	Credentials
}

// LoadClient reads the [supervisorctl] section of a file. Like supervisorctl, it follows no [include].
func LoadClient(path string, environ []string) (Client, error) {
	l := open(path, environ)
	s := l.required("supervisorctl")
	if l.err != nil {
		return Client{}, l.err
	}
	client := Client{
		ServerURL: get(s, "serverurl", DefaultServerURL, func(text string) (string, error) {
			if socket, ok := strings.CutPrefix(text, "unix://"); ok {
				socket, err := l.parsePath(socket)
				return "unix://" + socket, err
			}
			return text, nil
		}),
		Credentials: Credentials{get(s, "username", "", parseText), get(s, "password", "", parseText)},
	}
	return client, l.err
}
