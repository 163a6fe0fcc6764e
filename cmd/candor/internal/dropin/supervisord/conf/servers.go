package conf

import (
	"cmp"
	"errors"
	"io/fs"
	"math"
	"strings"

	"github.com/moby/sys/user"
)

// readServers returns the HTTP server sections, or none unless [rpcinterface:supervisor] turns on XML-RPC. Without XML-RPC,
// supervisord would serve only its web interface, which candor does not have.
func (l *loader) readServers() (unix []UnixServer, inet []InetServer) {
	enabled := false
	if section := l.doc.byName["rpcinterface:supervisor"]; section != nil {
		factory := get(l.openSection(section), "supervisor.rpcinterface_factory", "", parseText)
		enabled = strings.ReplaceAll(factory, " ", "") == "supervisor.rpcinterface:make_main_rpcinterface"
		section.used = enabled
	}
	for _, section := range l.doc.sections {
		switch {
		case strings.HasPrefix(section.name, "unix_http_server"):
			unix = append(unix, l.openSection(section).unixServer())
		case strings.HasPrefix(section.name, "inet_http_server"):
			inet = append(inet, l.openSection(section).inetServer())
		default:
			continue
		}
		if !enabled {
			l.warnAt(section.Position, "["+section.name+"] is ignored: candor has no web page, and supervisorctl needs "+
				"[rpcinterface:supervisor] with supervisor.rpcinterface_factory=supervisor.rpcinterface:make_main_rpcinterface")
		}
	}
	if !enabled {
		return nil, nil
	}
	return unix, inet
}

func (s *sectionReader) unixServer() UnixServer {
	s.require("file")
	server := get(s, "chown", UnixServer{UID: -1, GID: -1}, parseChown)
	server.Path = get(s, "file", "", func(text string) (string, error) { return s.parsePath(trim(text)) })
	server.Mode = fs.FileMode(*get(s, "chmod", new(0o700), parseMode))
	server.Credentials = s.credentials()
	return server
}

func (s *sectionReader) inetServer() InetServer {
	s.require("port")
	server := get(s, "port", InetServer{}, parsePort)
	server.Credentials = s.credentials()
	return server
}

// parseChown parses USER or USER:GROUP into the UID and GID of a [unix_http_server].
func parseChown(text string) (UnixServer, error) {
	userName, groupName, hasGroup := strings.Cut(text, ":")
	account, err := parseUser(userName)
	if err != nil {
		return UnixServer{}, err
	}
	if !hasGroup {
		return UnixServer{UID: account.UID, GID: -1}, nil
	}
	group, err := user.LookupGroup(groupName)
	if gid, ok := pythonInt(groupName, 10); ok {
		group, err = user.LookupGid(int(gid))
	}
	if err != nil {
		return UnixServer{}, errors.New("must be USER or USER:GROUP, with a group in /etc/group")
	}
	return UnixServer{UID: account.UID, GID: group.Gid}, nil
}

// parsePort parses HOST:PORT or PORT into the Host and Port of an [inet_http_server].
func parsePort(text string) (InetServer, error) {
	colon := strings.LastIndexByte(text, ':')
	port, err := parseInt(text[colon+1:])
	if err != nil || port < 1 || port > math.MaxUint16 {
		return InetServer{}, errors.New("must be HOST:PORT, *:PORT or PORT, with a port from 1 to 65535")
	}
	host := strings.ToLower(text[:max(colon, 0)])
	if host == "*" {
		host = ""
	}
	if len(host) > 2 && host[0] == '[' && host[len(host)-1] == ']' {
		host = host[1 : len(host)-1]
	}
	return InetServer{Host: host, Port: port}, nil
}

func (s *sectionReader) credentials() Credentials {
	if s.has("username") || s.has("password") {
		s.require("username")
		s.require("password")
	}
	return Credentials{get(s, "username", "", parseText), get(s, "password", "", parseText)}
}

// serverURL returns what programs get as SUPERVISOR_SERVER_URL by default: the first Unix server, or else the last TCP one.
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

// Client is the [supervisorctl] section.
type Client struct {
	ServerURL string
	Credentials
}

// LoadClient reads the [supervisorctl] section of the file at path, or else of the first default file that exists.
// With no file, it returns supervisorctl's defaults. Like supervisorctl, it follows no [include].
func LoadClient(path string, environ []string) (Client, error) {
	client := Client{ServerURL: "http://localhost:9001"}
	path = cmp.Or(path, findDefaultFile())
	if path == "" {
		return client, nil
	}
	s, err := newLoader(path, environ).requiredSection("supervisorctl")
	if err != nil {
		return Client{}, err
	}
	client.ServerURL = get(s, "serverurl", client.ServerURL, func(text string) (string, error) {
		if socket, ok := strings.CutPrefix(text, "unix://"); ok {
			socket, err := s.parsePath(socket)
			return "unix://" + socket, err
		}
		return text, nil
	})
	client.Credentials = Credentials{get(s, "username", "", parseText), get(s, "password", "", parseText)}
	return client, s.err
}
