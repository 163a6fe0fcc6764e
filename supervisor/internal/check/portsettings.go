package check

import (
	"maps"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/candor-init/candor/internal/database"
)

// settings maps the name of an option or a configuration key, normalized, to all its values. A variable's key is $NAME.
// The parsing can afford to be loose, since a port found here is used only if the server does listen on it.
type settings map[string][]string

// parseSettings combines arguments, variables and the lines of configuration files. A command-line option overrides the same key in a file.
// A variable's name is not normalized, or the PORT that a hosting platform sets would be taken for the option --port.
func parseSettings(args, environ, lines []string) settings {
	const separators = "=:> \t"
	var options []string
	for i, arg := range args {
		if strings.HasPrefix(arg, "-") && !strings.Contains(arg, "=") && i+1 < len(args) {
			arg += "=" + args[i+1]
		}
		options = append(options, strings.TrimPrefix(arg, "-D")) // A JVM takes a setting as -Dname=value.
	}
	all := settings{}
	for _, variable := range environ {
		name, value, _ := strings.Cut(variable, "=")
		all["$"+name] = append(all["$"+name], value)
	}
	for _, source := range [][]string{lines, options} {
		found := settings{}
		for _, text := range source {
			text = strings.TrimSpace(text)
			if end := strings.IndexAny(text, separators); end > 0 {
				name := normalizeName(filepath.Base(text[:end])) // Redis rewrites its arguments to "/usr/bin/redis-server *:6380".
				found[name] = append(found[name], strings.TrimLeft(text[end:], separators))
			}
		}
		maps.Copy(all, found)
	}
	return all
}

// normalizeName gives --client-port, clientPort and client_port the same spelling.
func normalizeName(name string) string {
	return strings.ToLower(strings.ReplaceAll(strings.ReplaceAll(name, "-", ""), "_", ""))
}

// clientPorts returns the ports that are configured for clients: by a port setting, or else
// in a list of members, as in ZooKeeper's server.1=a:2888:3888;0.0.0.0:2190.
func (s settings) clientPorts(db *database.Database) []uint16 {
	if ports := s.ports(db, db.PortSettings); ports != nil || db.MemberSetting == "" {
		return ports
	}
	var addresses []string
	for name, values := range s {
		if _, address, ok := strings.Cut(values[0], ";"); ok && strings.HasPrefix(name, db.MemberSetting) {
			addresses = append(addresses, address)
		}
	}
	return settings{"member": addresses}.ports(db, []string{"member"})
}

// values returns what is given for one of [database.Database.PortSettings].
func (s settings) values(name string) []string {
	values := s["$"+name]
	prefix, isPrefix := strings.CutSuffix(normalizeName(name), "*")
	for key, given := range s {
		if key == prefix || isPrefix && strings.HasPrefix(key, prefix) {
			values = slices.Concat(values, given)
		}
	}
	for _, value := range values {
		if _, rest, found := strings.Cut(value, `from_env="`); found { // as in ClickHouse's <http_port from_env="NAME"/>
			variable, _, _ := strings.Cut(rest, `"`)
			values = slices.Concat(values, s["$"+variable])
		}
	}
	return values
}

// ports returns the ports in the settings with these names, each written alone (6380) or at the end of an address (host:6380).
func (s settings) ports(db *database.Database, names []string) (ports []uint16) {
	var internal []uint16
	for _, name := range names {
		for _, value := range s.values(name) {
			value, _, _ = strings.Cut(value, "#")
			for item := range strings.FieldsSeq(strings.ReplaceAll(value, ",", " ")) {
				item = strings.Trim(item, `"'/`)
				firstOfRange, _, _ := strings.Cut(item[strings.LastIndexByte(item, ':')+1:], "-")
				port, err := strconv.ParseUint(firstOfRange, 10, 16)
				switch {
				case err != nil || port == 0:
				case db.InternalListener != "" && strings.HasPrefix(strings.ToUpper(item), db.InternalListener):
					internal = append(internal, uint16(port))
				default:
					ports = append(ports, uint16(port))
				}
			}
		}
	}
	if ports == nil {
		return internal // A server that takes no clients, such as a Kafka controller, is checked at its port for cluster traffic.
	}
	return ports
}
