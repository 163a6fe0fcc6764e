package check

import (
	"maps"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/candor-init/candor/internal/database"
)

// settings holds all the values that a server was given, by a plain form of each name.
// The reading is loose, since a port that it yields counts only if the server does listen there.
type settings map[string][]string

// parseSettings lets an argument beat a line of a file. A variable goes by its exact name,
// since one like PORT has nothing to do with the option --port.
func parseSettings(args, environ, lines []string) settings {
	var options []string
	for i, arg := range args {
		if strings.HasPrefix(arg, "-") && !strings.Contains(arg, "=") && i+1 < len(args) {
			arg += "=" + args[i+1]
		}
		options = append(options, strings.TrimPrefix(arg, "-D")) // as a JVM has them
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
			if end := strings.IndexAny(text, "=: \t"); end > 0 {
				name := plainName(filepath.Base(text[:end])) // a process's title starts with its path
				found[name] = append(found[name], strings.TrimLeft(text[end:], "=: \t"))
			}
		}
		maps.Copy(all, found)
	}
	return all
}

// plainName makes one of --client-port, clientPort and client_port.
func plainName(name string) string {
	return strings.ToLower(strings.ReplaceAll(strings.ReplaceAll(name, "-", ""), "_", ""))
}

// clientPorts returns the ports that are named for clients, by a setting of their own or else in a list of members.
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

// ports returns the ports that these settings name, each written alone or at the end of an address.
func (s settings) ports(db *database.Database, names []string) (ports []uint16) {
	var internal []uint16
	for _, name := range names {
		for _, value := range slices.Concat(s[plainName(name)], s["$"+name]) {
			value, _, _ = strings.Cut(value, "#")
			for item := range strings.FieldsSeq(strings.ReplaceAll(value, ",", " ")) {
				item = strings.Trim(item, `"'/`)
				port, err := strconv.ParseUint(item[strings.LastIndexByte(item, ':')+1:], 10, 16)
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
		return internal // a server with no clients of its own is as ready as it will ever be
	}
	return ports
}
