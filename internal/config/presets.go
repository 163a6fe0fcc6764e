package config

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/candor-init/candor/internal/model"
)

// preset is the defaults for one database. It never sets a deadline or a path.
type preset struct {
	name       string
	scheme     string // of its checks
	port       string
	readyOnly  bool // operators drain it before a stop, which would fail a live check
	stopSignal string
	preStop    string
	oomCodes   string
	bounce     bool
	commands   []string // besides name, what an image calls the server
}

// A JVM exits 3 under -XX:+ExitOnOutOfMemoryError. Naming a stop signal also
// keeps a second request from reaching the server, where it could abort a save.
var presets = []preset{
	{name: "postgres", scheme: "postgres", port: "5432", stopSignal: "INT", commands: []string{"postgresql", "postmaster"}},
	{name: "mysql", scheme: "mysql", port: "3306", stopSignal: "TERM", commands: []string{"mysqld", "mysqld_safe", "mariadb", "mariadbd", "mariadbd-safe"}},
	{name: "redis", scheme: "redis", port: "6379", stopSignal: "TERM", commands: []string{"redis-server", "valkey", "valkey-server"}},
	{name: "mongodb", scheme: "mongodb", port: "27017", stopSignal: "TERM", commands: []string{"mongo", "mongod"}},
	{name: "etcd", scheme: "etcd", port: "2379", stopSignal: "TERM"},
	{name: "zookeeper", scheme: "zookeeper", port: "2181", stopSignal: "TERM", oomCodes: "3", commands: []string{"zkServer.sh", "zookeeper-server-start.sh"}},
	{name: "kafka", scheme: "kafka", port: "9092", stopSignal: "TERM", oomCodes: "3", commands: []string{"kafka-server-start.sh"}},
	{name: "cassandra", scheme: "cql", port: "9042", readyOnly: true, stopSignal: "TERM", preStop: "nodetool drain", oomCodes: "3"},
	{name: "scylla", scheme: "cql", port: "9042", readyOnly: true, stopSignal: "TERM", preStop: "nodetool drain", commands: []string{"scylla-server", "scylla-service.sh"}},
	{name: "foundationdb", scheme: "tcp", port: "4500", readyOnly: true, stopSignal: "TERM", oomCodes: "20", bounce: true, commands: []string{"fdbserver"}},
}

func findPreset(name string) (preset, bool) {
	i := slices.IndexFunc(presets, func(p preset) bool { return strings.EqualFold(p.name, name) })
	if i < 0 {
		return preset{}, false
	}
	return presets[i], true
}

func usePreset(p *model.Program, name string) error {
	found, ok := findPreset(name)
	p.Restart.Bounce = found.bounce
	if ok {
		return nil
	}
	var names []string
	for _, known := range presets {
		names = append(names, known.name)
	}
	_, err := oneOf(names...)(name)
	return err
}

// layer gives the preset's values, with its checks aimed at address or else at the usual port.
func (p preset) layer(address string) Layer {
	if address == "" {
		address = ":" + p.port
	}
	if address[0] == ':' {
		address = "127.0.0.1" + address
	}
	values := Layer{}
	set := func(name, value string) {
		if value != "" {
			values.Set(name, value, "preset "+p.name)
		}
	}
	set("name", p.name)
	set("stop-signal", p.stopSignal)
	set("pre-stop", p.preStop)
	set("oom-codes", p.oomCodes)
	set("ready", p.scheme+"://"+address)
	if !p.readyOnly {
		set("live", p.scheme+"://"+address)
	}
	return values
}

// IsDatabase reports whether a preset recognises a program by its name or its command.
func IsDatabase(name string, command []string) bool {
	return slices.ContainsFunc(presets, func(p preset) bool {
		knows := func(word string) bool { return word == p.name || slices.Contains(p.commands, word) }
		return knows(strings.ToLower(name)) || len(command) > 0 && knows(filepath.Base(command[0]))
	})
}
