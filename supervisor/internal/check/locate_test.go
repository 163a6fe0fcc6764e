package check

import (
	"fmt"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/candor-init/candor/internal/database"
	"github.com/candor-init/candor/internal/model"
)

func TestTheKernelsTableAndDescriptorsAgree(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer listener.Close()
	sockets, ok := listeningTCPSockets()
	require.True(t, ok)
	i := slices.IndexFunc(sockets, func(s tcpSocket) bool { return s.address.String() == listener.Addr().String() })
	require.NotEqual(t, -1, i)
	self := readProcess(&database.Database{}, model.Process{PID: model.PID(os.Getpid())}, nil)
	assert.Contains(t, self.socketInodes, sockets[i].inode)
	assert.Equal(t, self.uid, sockets[i].uid)
}

func TestAVariableMayNameTheFileOfSettings(t *testing.T) {
	path, db := filepath.Join(t.TempDir(), "etcd.yml"), database.Find("etcd")
	require.NoError(t, os.WriteFile(path, []byte("listen-client-urls: http://127.0.0.1:12379\n"), 0o600))
	self := readProcess(db, model.Process{PID: model.PID(os.Getpid())}, []string{"ETCD_CONFIG_FILE=" + path})
	assert.Equal(t, []uint16{12379}, self.settings().ports(db, db.PortSettings))
}

const table = `  sl  local_address remote_address st tx_queue rx_queue tr tm->when retrnsmt uid timeout inode
   0: 0000000000000000FFFF00000100007F:0885 00000000000000000000000000000000:0000 0A 0:0 0:0 0 999 0 77 1
   1: 0100007F:1538 0100007F:9000 01 0:0 0:0 0 0 0 79 1
   2: 00000000000000000000000001000000:1538 00000000000000000000000000000000:0000 0A 0:0 0:0 0 0 0 78 1
`

func TestParseSockets(t *testing.T) {
	assert.Equal(t, []tcpSocket{{netip.MustParseAddrPort("127.0.0.1:2181"), 999, 77}, {netip.MustParseAddrPort("[::1]:5432"), 0, 78}},
		parseTCPSockets(strings.NewReader(table)))
}

func FuzzParseSockets(f *testing.F) {
	f.Add(table)
	f.Fuzz(func(t *testing.T, text string) {
		for _, s := range parseTCPSockets(strings.NewReader(text)) {
			require.True(t, s.address.IsValid())
		}
	})
}

const unixTable = `Num       RefCount Protocol Flags    Type St Inode Path
0000000000000000: 00000002 00000000 00010000 0001 01    77 /run/my db/redis.sock
0000000000000000: 00000003 00000000 00000000 0001 03 12345 /run/my db/redis.sock
0000000000000000: 00000002 00000000 00010000 0001 01 12346 @abstract /name
`

func FuzzParseUnixSockets(f *testing.F) {
	require.Equal(f, []unixSocket{{"/run/my db/redis.sock", 77}}, parseUnixSockets(strings.NewReader(unixTable)))
	f.Add(unixTable)
	f.Fuzz(func(t *testing.T, text string) {
		for _, s := range parseUnixSockets(strings.NewReader(text)) {
			require.True(t, strings.HasPrefix(s.path, "/"))
		}
	})
}

func TestTheServerComesBeforeAProgramBesideIt(t *testing.T) {
	holding := func(inode uint64, args ...string) process {
		return process{name: args[0], socketInodes: []uint64{inode}, settings: func() settings { return parseSettings(args, nil, nil) }}
	}
	addresses, _ := socketList{
		db:        database.Find("postgres"),
		sockets:   []tcpSocket{{netip.MustParseAddrPort("0.0.0.0:80"), 0, 1}, {netip.MustParseAddrPort("0.0.0.0:5433"), 0, 2}},
		processes: []process{holding(1, "exporter", "--port", "80"), holding(2, "postgres")},
	}.choose()
	assert.Equal(t, "[127.0.0.1:5433]", fmt.Sprint(addresses))
}

func TestThePortForTLSAndThatOfTheCommandComeLast(t *testing.T) {
	choose := func(preset string, ports ...uint16) string {
		list := socketList{db: database.Find(preset), ofCommand: parseSettings([]string{"elasticsearch", "-Ehttp.port=9201"}, nil, nil)}
		server := process{settings: func() settings { return nil }}
		for _, port := range ports {
			list.sockets = append(list.sockets, tcpSocket{netip.AddrPortFrom(netip.IPv4Unspecified(), port), 0, uint64(port)})
			server.socketInodes = append(server.socketInodes, uint64(port))
		}
		list.processes = []process{server}
		addresses, _ := list.choose()
		return fmt.Sprint(addresses)
	}
	assert.Equal(t, "[127.0.0.1:5672]", choose("rabbitmq", 5671, 5672, 25672))
	assert.Equal(t, "[127.0.0.1:5671]", choose("rabbitmq", 5671, 25672))
	assert.Equal(t, "[]", choose("rabbitmq", 4369, 25672))
	assert.Equal(t, "[127.0.0.1:9201]", choose("elasticsearch", 9201, 9300))
}

func TestPortsAsTheyAreConfigured(t *testing.T) {
	for _, c := range []struct{ preset, line string }{
		{"rabbitmq", "listeners.tcp.other = 127.0.0.1:7000\r"},
		{"elasticsearch", `http.port: "7000-7010"`},
		{"clickhouse", "http_port>7000"},
		{"clickhouse", `http_port from_env="WEB_PORT"/>`},
	} {
		db := database.Find(c.preset)
		assert.Equal(t, []uint16{7000}, parseSettings(nil, []string{"WEB_PORT=7000"}, []string{c.line}).clientPorts(db), c.line)
	}
}

func TestAPortInAProcessTitle(t *testing.T) {
	db := database.Find("redis")
	assert.Equal(t, []uint16{6380}, parseSettings([]string{"/usr/bin/redis-server *:6380 [cluster]  "}, nil, nil).ports(db, db.PortSettings))
}

func FuzzSettings(f *testing.F) {
	f.Add("--override listeners=CONTROLLER://:9093,PLAIN://[::1]:9092\r\n")
	f.Fuzz(func(t *testing.T, text string) {
		ports := parseSettings(strings.Split(text, " "), nil, strings.Split(text, "\n")).ports(database.Find("kafka"), []string{"listeners"})
		require.NotContains(t, ports, uint16(0))
	})
}

func TestChoose(t *testing.T) {
	const serverUID = 999
	for name, c := range map[string]struct {
		preset, command, variable, file string
		own, neighbours, earlier        string // addresses
		fdsHidden                       bool
		candorUID                       uint64
		want                            string
	}{
		"the usual port":           {preset: "postgres", command: "anything", own: "0.0.0.0:5432 [::]:5432", want: "[127.0.0.1:5432 [::1]:5432]"},
		"the container's address":  {preset: "scylla", command: "scylla", own: "10.1.2.3:7000 10.1.2.3:9042 127.0.0.1:10000", want: "[10.1.2.3:9042]"},
		"a neighbour's server":     {preset: "postgres", command: "pg_dump -p 5432", neighbours: "0.0.0.0:5432", want: "[]"},
		"a neighbour has the IPv4": {preset: "redis", command: "redis-server", own: "[::]:6379", neighbours: "127.0.0.1:6379", want: "[[::1]:6379]"},
		"a variable":               {preset: "postgres", command: "anything", variable: "PGPORT=5433", own: "127.0.0.1:80 127.0.0.1:5433", want: "[127.0.0.1:5433]"},
		"a variable for clients":   {preset: "postgres", command: "postgres", variable: "PGPORT=6432", own: "127.0.0.1:5432", want: "[127.0.0.1:5432]"},
		"a short option":           {preset: "mysql", command: "mariadbd -P 4000 --extra-port=3999", own: "0.0.0.0:3999 0.0.0.0:4000", want: "[127.0.0.1:4000]"},
		"a guess":                  {preset: "redis", command: "redis-server", own: "0.0.0.0:17000 0.0.0.0:7000", want: "[127.0.0.1:7000 127.0.0.1:17000]"},
		"not the server's socket":  {preset: "mysql", command: "socat", own: "0.0.0.0:4444", want: "[]"},
		"Galera, still joining":    {preset: "mysql", command: "mariadbd", own: "0.0.0.0:4567 0.0.0.0:4568", want: "[]"},
		"an election port":         {preset: "zookeeper", command: "java", own: "[::]:3888", want: "[]"},
		"a file from Windows":      {preset: "zookeeper", command: "java", file: "#clientPort=3888\r\nclientPort = 2182\r\n", own: "10.0.0.1:3888 10.0.0.1:2182", want: "[10.0.0.1:2182]"},
		"a list of members":        {preset: "zookeeper", command: "java", file: "server.1=a:2888:3888;0.0.0.0:2190\nserver.2=b:2889:3889", own: "10.0.0.1:2190 10.0.0.1:3888 10.0.0.1:3889", want: "[10.0.0.1:2190]"},
		"URLs":                     {preset: "etcd", command: "etcd --listen-client-urls https://10.0.0.1:4001/,http://localhost:4002", own: "10.0.0.1:2380 10.0.0.1:4001", want: "[10.0.0.1:4001]"},
		"a broker that recovers":   {preset: "kafka", command: "java", file: "listeners=CONTROLLER://:9093,PLAINTEXT://:19092", own: "0.0.0.0:9093", want: "[]"},
		"a controller alone":       {preset: "kafka", command: "java --override listeners=CONTROLLER://:9093", own: "0.0.0.0:9093", want: "[127.0.0.1:9093]"},
		"the usual among others":   {preset: "kafka", command: "java", file: "listeners=REPLICATION://:9091,PLAIN://:9092", own: "0.0.0.0:9091", want: "[]"},
		"a port for health":        {preset: "etcd", command: "etcd --listen-client-http-urls=http://127.0.0.1:2382", own: "127.0.0.1:2379 127.0.0.1:2382", want: "[127.0.0.1:2382]"},
		"one that is yet to open":  {preset: "etcd", command: "etcd", variable: "ETCD_LISTEN_METRICS_URLS=http://127.0.0.1:2381", own: "127.0.0.1:2379", want: "[]"},
		"a JVM's property":         {preset: "cassandra", command: "java -Dcassandra.native_transport_port=9142", own: "10.0.0.1:7000 10.0.0.1:9142", want: "[10.0.0.1:9142]"},

		"hidden, by its user":            {preset: "postgres", command: "postgres", fdsHidden: true, own: "0.0.0.0:6000", neighbours: "0.0.0.0:5432", want: "[127.0.0.1:6000]"},
		"hidden, and not yet listening":  {preset: "mysql", command: "mysqld --port=3307", file: "port=3306", fdsHidden: true, own: "0.0.0.0:3306 0.0.0.0:3300", want: "[]"},
		"hidden, with a platform's PORT": {preset: "mysql", command: "mysqld", variable: "PORT=8080", fdsHidden: true, own: "0.0.0.0:3306", want: "[127.0.0.1:3306]"},
		"hidden, and it was there first": {preset: "postgres", command: "pg_dump", fdsHidden: true, earlier: "0.0.0.0:5432", want: "[]"},
		"hidden, in a pod of one user":   {preset: "postgres", command: "postgres", fdsHidden: true, candorUID: serverUID, own: "0.0.0.0:9187", want: "[]"},
	} {
		t.Run(name, func(t *testing.T) {
			s, args := socketList{db: database.Find(c.preset), candorUID: c.candorUID}, strings.Fields(c.command)
			listen := func(addresses string, uid uint64) (added []tcpSocket) {
				for address := range strings.FieldsSeq(addresses) {
					added = append(added, tcpSocket{netip.MustParseAddrPort(address), uid, uint64(len(s.sockets) + len(added))})
				}
				s.sockets = append(s.sockets, added...)
				return added
			}
			h := process{name: args[0], uid: serverUID, fdsHidden: c.fdsHidden}
			h.settings = func() settings { return parseSettings(args, []string{c.variable}, strings.Split(c.file, "\n")) }
			for _, own := range listen(c.own, serverUID) {
				h.socketInodes = append(h.socketInodes, own.inode)
			}
			listen(c.neighbours, 1000)
			s.preexisting, s.processes = listen(c.earlier, serverUID), []process{h}
			addresses, _ := s.choose()
			assert.Equal(t, c.want, fmt.Sprint(addresses))
		})
	}
}

func TestAKnownAddressIsKeptUntilTheServerIsMissedThere(t *testing.T) {
	four, six, other := netip.MustParseAddrPort("127.0.0.1:1"), netip.MustParseAddrPort("[::1]:1"), netip.MustParseAddrPort("127.0.0.1:2")
	s := &Locator{db: database.Find("redis"), tcpAddress: four} // with no other programs to ask for, a search would panic
	for _, outcome := range []outcome{answered, timedOut} {
		s.recordOutcome(outcome)
		assert.Equal(t, "redis://127.0.0.1:1", s.address(0).String())
	}
	assert.Equal(t, four, s.nextAddress([]netip.AddrPort{four, six}))
	assert.Equal(t, other, s.nextAddress([]netip.AddrPort{four, six, other}))
	s.recordOutcome(noServer)
	assert.False(t, s.confirmed)
	assert.Equal(t, six, s.nextAddress([]netip.AddrPort{four, six, other}))
}
