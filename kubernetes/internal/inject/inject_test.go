package inject

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"
)

// images are those whose registry answers.
var images = map[string]ImageCommand{
	"postgres:17":              {[]string{"docker-entrypoint.sh"}, []string{"postgres"}},
	"acme/orders-postgres":     {[]string{"docker-entrypoint.sh"}, []string{"postgres"}},
	"acme/postgres-custom":     {[]string{"docker-entrypoint.sh"}, []string{"postgres"}},
	"sclorg/postgresql-16-c9s": {[]string{"container-entrypoint"}, []string{"run-postgresql"}},
	"mongo":                    {[]string{"docker-entrypoint.sh"}, []string{"mongod"}},
	"redis":                    {[]string{"docker-entrypoint.sh"}, []string{"redis-server"}},
	"valkey/valkey":            {[]string{"tini", "--", "docker-entrypoint.sh"}, []string{"valkey-server"}},
	"redis/redis-stack-server": {nil, []string{"/entrypoint.sh"}},
	"bitnami/mysql":            {[]string{"/opt/bitnami/scripts/mysql/entrypoint.sh"}, []string{"/opt/bitnami/scripts/mysql/run.sh"}},
	"confluentinc/cp-kafka":    {nil, []string{"/etc/confluent/docker/run"}},
	"scylladb/scylla":          {[]string{"/docker-entrypoint.py"}, nil},
	"coreos/etcd":              {nil, []string{"/usr/local/bin/etcd"}},
	"petclinic-mysql":          {[]string{"java", "-jar", "app.jar"}, nil},
	"web-mysql":                {[]string{"docker-entrypoint.sh"}, nil},
	"migrate":                  {[]string{"/migrate"}, nil},
	"candor-postgres":          {[]string{"candor", "--", "docker-entrypoint.sh"}, []string{"postgres"}},
	"dollars":                  {[]string{"/bin/sh", "-c", "exec db --id $(hostname) --pid $$"}, nil},
	"appliance":                {nil, []string{"/usr/bin/supervisord", "-n"}},
	"empty":                    {},
}

var options = Options{
	Image:       "candor:dev",
	LimitRanges: func() []corev1.LimitRange { return nil },
	ReadImage: func(image string) (ImageCommand, error) {
		if command, found := images[image]; found {
			return command, nil
		}
		return ImageCommand{}, errors.New("no answer")
	},
}

func parse(t testing.TB, text string) *corev1.PodTemplateSpec {
	t.Helper()
	pod := &corev1.PodTemplateSpec{}
	require.NoError(t, yaml.UnmarshalStrict([]byte(text), pod))
	return pod
}

// roundTrip also requires that the pod is changed wholly or not at all, only once, and in a way that Remove undoes.
func roundTrip(t testing.TB, pod *corev1.PodTemplateSpec) (*corev1.PodTemplateSpec, Findings) {
	t.Helper()
	before := marshal(t, pod)
	injected, findings := Inject(pod, options)
	require.Equal(t, before, marshal(t, pod))
	wasAdded := slices.ContainsFunc(findings, func(f Finding) bool { return f.Outcome == Added })
	require.Equal(t, wasAdded && findings.Err() == nil, injected != pod)
	again, _ := Inject(injected, options)
	require.Same(t, injected, again)
	removed, err := Remove(injected)
	require.NoError(t, err)
	require.Equal(t, before, marshal(t, removed))
	return injected, findings
}

func marshal(t testing.TB, pod *corev1.PodTemplateSpec) string {
	text, err := json.Marshal(pod)
	require.NoError(t, err)
	return string(text)
}

// summary gives a container's command line and its settings, or nothing if it has not been injected.
func summary(c corev1.Container) string {
	if !Mounted(&c) {
		return ""
	}
	words := slices.Concat(c.Command, c.Args)
	for _, v := range c.Env {
		words = append(words, v.Name+"="+v.Value)
	}
	return strings.TrimPrefix(strings.Join(words, " "), binaryPath+" ")
}

func TestDatabasesAreRecognised(t *testing.T) {
	for container, want := range map[string]string{
		`image: "postgres:17"`:                                                       "-- docker-entrypoint.sh postgres",
		`image: "postgres:17", args: [-c, fsync=on]`:                                 "-- docker-entrypoint.sh -c fsync=on CANDOR_PRESET=postgres",
		`image: "postgres:17", args: [postgres, -p, "$(PORT)"]`:                      "-- docker-entrypoint.sh postgres -p $(PORT)",
		`image: acme/orders-postgres`:                                                "-- docker-entrypoint.sh postgres",
		`image: acme/postgres-custom, ports: [{containerPort: 5432}]`:                "-- docker-entrypoint.sh postgres",
		`image: sclorg/postgresql-16-c9s`:                                            "-- container-entrypoint run-postgresql",
		`image: mongo, args: [--dbpath, /data/db]`:                                   "-- docker-entrypoint.sh --dbpath /data/db CANDOR_PRESET=mongodb",
		`image: redis, args: [/conf/redis.conf]`:                                     "-- docker-entrypoint.sh /conf/redis.conf CANDOR_PRESET=redis",
		`image: valkey/valkey`:                                                       "tini -- docker-entrypoint.sh valkey-server",
		`image: redis/redis-stack-server`:                                            "-- /entrypoint.sh",
		`image: bitnami/mysql`:                                                       "-- /opt/bitnami/scripts/mysql/entrypoint.sh /opt/bitnami/scripts/mysql/run.sh",
		`image: confluentinc/cp-kafka, ports: [{containerPort: 29092}]`:              "-- /etc/confluent/docker/run CANDOR_PRESET=kafka",
		`image: scylladb/scylla, args: [--smp, "1"], ports: [{containerPort: 9042}]`: "-- /docker-entrypoint.py --smp 1 CANDOR_PRESET=scylla",
		`image: coreos/etcd`:                                                         "-- /usr/local/bin/etcd",

		`image: "host:5000/db/mariadb@sha256:00", command: [/scripts/start.sh]`:                          "-- /scripts/start.sh",
		`image: "redis:8", command: [sh, -c, "redis-cli x; ./go"], ports: [{containerPort: 6379}]`:       "-- sh -c redis-cli x; ./go CANDOR_PRESET=redis",
		`image: "redis:8", command: [sh, -c, --, "redis-server & ./load"]`:                               "-- sh -c -- redis-server & ./load CANDOR_PRESET=redis",
		`image: own, command: [docker-entrypoint.sh, rabbitmq-server]`:                                   "-- docker-entrypoint.sh rabbitmq-server",
		`image: own, command: [/usr/local/bin/docker-entrypoint.sh, eswrapper]`:                          "-- /usr/local/bin/docker-entrypoint.sh eswrapper",
		`image: own, command: [bash, -c, ./opensearch-docker-entrypoint.sh]`:                             "-- bash -c ./opensearch-docker-entrypoint.sh",
		`image: clickhouse, command: [/entrypoint.sh], ports: [{containerPort: 9440}]`:                   "-- /entrypoint.sh CANDOR_PRESET=clickhouse",
		`image: own, command: [clickhouse, server]`:                                                      "-- clickhouse server",
		`image: clickhouse/clickhouse-server, command: [/entrypoint.sh], ports: [{containerPort: 8123}]`: "-- /entrypoint.sh CANDOR_PRESET=clickhouse",
		`image: own, command: [gosu, mysql, mysqld]`:                                                     "-- gosu mysql mysqld",
		`image: own, command: [su, postgres, -c, "postgres -D /data"]`:                                   "-- su postgres -c postgres -D /data",
		`image: own, command: [bash, -eo, pipefail, -c], args: ["./set-up\nmongod | tee log"]`:           "-- bash -eo pipefail -c ./set-up\nmongod | tee log",
		`image: own, command: [/usr/bin/tini, -e, "143", --, zkServer.sh, start-foreground]`:             "tini -e 143 -- zkServer.sh start-foreground",
		`image: redis, args: [--port, "6380"], ports: [{containerPort: 6380}]`:                           "-- docker-entrypoint.sh --port 6380 CANDOR_PRESET=redis",
		`image: own, command: [numactl, --interleave, all, mongod]`:                                      "-- numactl --interleave all mongod",
		`image: own, command: [patroni, /etc/patroni]`:                                                   "-- patroni /etc/patroni",

		`image: own, command: [etcd], terminationMessagePolicy: FallbackToLogsOnError`: "-- etcd CANDOR_QUOTE=tail",
	} {
		injected, findings := roundTrip(t, parse(t, `spec: {containers: [{name: db, `+container+`}]}`))
		require.NoError(t, findings.Err(), container)
		require.Equal(t, want, summary(injected.Spec.Containers[0]), container)
	}
}

// None of these images that are not in the table may be asked for, or that would be an error.
func TestOtherContainersAreLeftAlone(t *testing.T) {
	for _, container := range []string{
		`image: nginx`, `image: app, args: [--driver, postgres]`, `image: migrate, args: [postgres]`, `image: petclinic-mysql`,
		`image: postgres-exporter`, `image: exporter-redis`, `image: "redis_exporter:1", ports: [{containerPort: 6379}]`,
		`image: fluentd-elasticsearch, command: [/run.sh]`, `image: clickhouse-keeper`, `image: opensearch-dashboards`,
		`image: clickhouse-server, command: [bash, /conf/keeperStart.sh]`, `image: clickhouse-server, command: [clickhouse, keeper]`,
		`image: kafka-ui`, `image: mongo-express`, `image: postgres-operator`, `image: redis/sentinel`, `image: "umami:postgresql-latest"`,
		`image: candor-postgres`, `image: mysql, command: [tini, --, /opt/candor, --, mysqld]`, `image: mysql, command: [sh, -c, "exec candor -- mysqld"]`,
		`image: mysql, args: [mysql, -h, db]`, `image: mysql, args: [bash]`, `image: mysql, command: [mysqld, --version]`,
		`image: mysql, command: [sleep, infinity], ports: [{containerPort: 3306}]`,
		`image: mysql, command: [sh, -c, "while true; do mysqldump -h mysql; sleep 1d; done"]`, `image: mysql, command: [/scripts/backup.sh]`,
		`image: redis, args: [/conf/sentinel.conf, --sentinel]`, `image: redis, command: [redis-server, a.conf, --sentinel]`,
		`image: redis, command: [sh, /start.sh], ports: [{containerPort: 26379}]`,
		`image: kafka, command: [connect-distributed.sh, a.properties]`, `image: etcd, command: [etcd, gateway, start]`,
		`image: app, command: [sh, -c, "redis-server --daemonize yes && npm start"]`, `image: app, command: [entrypoint.sh, postgres, npm, start]`,
		`image: mysql, command: [sh, -c, "crond -f"]`, `image: web-mysql, ports: [{containerPort: 8080}]`,
		`image: mysql-router, command: [/run.sh], ports: [{containerPort: 3306}]`, `image: app, command: [sh, -c, "ps | grep -E 'redis|etcd'"]`,
		`image: postgresql, command: [/controller/manager, run], ports: [{containerPort: 5432}]`,
	} {
		pod := parse(t, `spec: {containers: [{name: other, `+container+`}]}`)
		injected, findings := roundTrip(t, pod)
		require.NoError(t, findings.Err(), container)
		require.Same(t, pod, injected, container)
	}
}

func TestScriptsOfJobsAndHelpersAreLeftAlone(t *testing.T) {
	for _, spec := range []string{
		`containers: [{name: web, image: nginx}, {name: sync, image: mysql, command: [sh, /scripts/a.sh]}]`,
		`containers: [{name: sentinel, image: redis, command: [/scripts/start.sh]}]`,
		`restartPolicy: OnFailure, containers: [{name: a, image: mysql, command: [/scripts/a.sh], ports: [{containerPort: 3306}]}]`,
		`restartPolicy: Never, containers: [{name: a, image: redis, command: [sh, -c, "redis-server --daemonize yes; redis-cli save"]}]`,
	} {
		pod := parse(t, `spec: {`+spec+`}`)
		injected, _ := roundTrip(t, pod)
		require.Same(t, pod, injected, spec)
	}
}

func TestAnnotations(t *testing.T) {
	for _, c := range []struct{ annotations, container, want string }{
		{`candor/containers: " db, "`, `image: dollars`, "-- /bin/sh -c exec db --id $$(hostname) --pid $$$$"},
		{`candor/containers: db`, `image: appliance`, "supervisord -n"},
		{`candor/stop-timeout: " 5m ", candor/LOG_FORMAT: json, candor/live: ""`, `image: redis`,
			"-- docker-entrypoint.sh redis-server CANDOR_LOG_FORMAT=json CANDOR_STOP_TIMEOUT=5m"},
		{`candor/pre-stop: "flush $(id -u)"`, `image: a, command: [etcd]`, "-- etcd CANDOR_PRE_STOP=flush $$(id -u)"},
		{`candor/db-address: ":2400"`, `image: a, command: [etcd]`, "-- etcd CANDOR_DB_ADDRESS=:2400 CANDOR_PRESET=etcd"},
		{`candor/quote: known`, `image: a, command: [etcd], terminationMessagePolicy: FallbackToLogsOnError`, "-- etcd CANDOR_QUOTE=known"},
		{`candor/quote: known`, `image: a, command: [etcd], env: [{name: CANDOR_QUOTE, value: tail}]`, "-- etcd CANDOR_QUOTE=tail"},
	} {
		injected, findings := roundTrip(t, parse(t, `{metadata: {annotations: {`+c.annotations+`}}, spec: {containers: [{name: db, `+c.container+`}]}}`))
		require.NoError(t, findings.Err())
		require.Equal(t, c.want, summary(injected.Spec.Containers[0]))
	}
}

func TestOneFaultLeavesTheWholePodAlone(t *testing.T) {
	for rest, said := range map[string]string{
		`{name: b, image: "postgres:18"}]}`:                                                   "container b: it has no command, and the ENTRYPOINT of postgres:18",
		`{name: b, image: empty}]}, metadata: {annotations: {candor/containers: b}}`:          "neither it nor its image has a command",
		`{name: b, image: a, command: [b]}]}, metadata: {annotations: {candor/container: b}}`: "candor/container names no setting",
		`]}, metadata: {annotations: {candor/listen: ":6379"}}`:                               "another program has the port 6379",
		`]}, metadata: {annotations: {candor: disabled}}`:                                     "is a label and not an annotation",
		`]}, metadata: {annotations: {candor/data-dir: /var/lib}}`:                            "state-dir outside it",
		`]}, metadata: {annotations: {candor/require-setup: "true"}}`:                         "needs the preset postgres",
		`{name: b, image: redis, volumeMounts: [{name: own, mountPath: /usr}]}]}`:             "the volume at /usr is in the way",
	} {
		_, findings := roundTrip(t, parse(t, `{spec: {containers: [{name: a, image: redis}, `+rest+`}`))
		require.ErrorContains(t, findings.Err(), said)
	}
}

func TestAPodThatIsKeptOutHasNoFault(t *testing.T) {
	for _, metadata := range []string{`labels: {candor: disabled}, annotations: {candor/oops: a}`, `annotations: {kubernetes.io/config.mirror: a}`} {
		_, findings := roundTrip(t, parse(t, `{metadata: {`+metadata+`}, spec: {containers: [{name: a, image: "postgres:18"}]}}`))
		require.Len(t, findings, 1)
		require.Equal(t, Skipped, findings[0].Outcome)
	}
}

func TestCloudNativePGKeepsItsSmartShutdown(t *testing.T) {
	injected, _ := roundTrip(t, parse(t, `
metadata: {labels: {cnpg.io/podRole: instance}}
spec: {containers: [{name: postgres, image: postgresql, command: [/controller/manager]}]}`))
	require.Equal(t, "-- /controller/manager CANDOR_LOG_FORMAT=json CANDOR_ON_EXIT_ZERO=pass CANDOR_PRESET=postgres CANDOR_STOP_SIGNAL=TERM",
		summary(injected.Spec.Containers[0]))
}

// To be labelled as injected, a pod has to run candor.
func TestAnOperatorsPodThatBypassesItsInit(t *testing.T) {
	const pod = `{metadata: {labels: {app.kubernetes.io/managed-by: cass-operator}}, spec: {containers: [{name: cassandra, %s}]}}`
	injected, _ := roundTrip(t, parse(t, fmt.Sprintf(pod, `image: a, command: [/docker-entrypoint.sh]`)))
	require.Equal(t, []string{binaryPath, "--", "/docker-entrypoint.sh"}, injected.Spec.Containers[0].Command)
	_, findings := roundTrip(t, parse(t, fmt.Sprintf(pod, `image: datastax/dse-mgmtapi-6_8`)))
	require.Equal(t, Skipped, findings[0].Outcome)
}

func TestRemoveKeepsLaterEdits(t *testing.T) {
	const policy = "terminationMessagePath: /tmp/a, terminationMessagePolicy: FallbackToLogsOnError"
	injected, _ := Inject(parse(t, `spec: {containers: [{name: db, image: valkey/valkey, `+policy+`}]}`), options)
	db := &injected.Spec.Containers[0]
	db.Args = append(db.Args, "--save")
	db.Env[0].Value = "known"
	db.Env = slices.Insert(db.Env, 0, corev1.EnvVar{Name: "CANDOR_LISTEN", Value: ":1"})
	removed, err := Remove(injected)
	require.NoError(t, err)
	want := `spec: {containers: [{name: db, image: valkey/valkey, ` + policy + `, args: [valkey-server, --save], ` +
		`env: [{name: CANDOR_LISTEN, value: ":1"}, {name: CANDOR_QUOTE, value: known}]}]}`
	require.Equal(t, marshal(t, parse(t, want)), marshal(t, removed))

	db.Name = "renamed"
	_, err = Remove(injected)
	require.ErrorContains(t, err, "was renamed")
}

// Users keep injected manifests, so this record has to be read for good.
func TestRemoveReadsAStoredRecord(t *testing.T) {
	removed, err := Remove(parse(t, `
metadata:
  annotations:
    candor/injected: '{"db":{"entrypoint":["/sbin/tini","--"],"cmd":["etcd"],"init":"/sbin/tini","env":{"CANDOR_LISTEN":":1"},"port":true}}'
spec:
  containers:
    - name: db
      command: [/usr/bin/candor, tini, --]
      args: [etcd]
      env: [{name: CANDOR_LISTEN, value: ":1"}]
      ports: [{name: candor, containerPort: 1}]
      volumeMounts: [{name: candor, mountPath: /usr/bin/candor}]`))
	require.NoError(t, err)
	require.Equal(t, marshal(t, parse(t, `spec: {containers: [{name: db}]}`)), marshal(t, removed))
}

func TestTheInstallerIsSmallAndKeepsTheQoSClass(t *testing.T) {
	var floor, defaults corev1.LimitRange
	require.NoError(t, yaml.Unmarshal([]byte(`spec: {limits: [{type: Container, default: {cpu: 1, memory: 1Gi}}]}`), &defaults))
	require.NoError(t, yaml.Unmarshal([]byte(`spec: {limits: [{type: Pod, min: {cpu: 1}}, {type: Container, min: {cpu: 50m, memory: 256Mi}}]}`), &floor))
	for _, c := range []struct {
		served, want string
		ranges       []corev1.LimitRange
	}{
		{served: `{}`, want: `{}`},
		{served: `{limits: {cpu: 8, memory: 8Gi, hugepages-2Mi: 1Gi}}`, want: `{requests: {cpu: 100m, memory: 64Mi}, limits: {cpu: 100m, memory: 64Mi}}`},
		{served: `{requests: {ephemeral-storage: 1Gi}}`, want: `{requests: {ephemeral-storage: 64Mi}}`},
		{served: `{requests: {cpu: 10m}, limits: {cpu: 1, memory: 48Mi}}`, want: `{requests: {cpu: 10m, memory: 48Mi}, limits: {cpu: 100m, memory: 48Mi}}`},
		{served: `{requests: {cpu: 8, memory: 8Gi}}`, want: `{requests: {cpu: 100m, memory: 256Mi}}`, ranges: []corev1.LimitRange{floor}},
		{served: `{requests: {cpu: 1}}`, want: `{requests: {cpu: 100m, memory: 64Mi}, limits: {cpu: 100m, memory: 64Mi}}`, ranges: []corev1.LimitRange{defaults}},
	} {
		served, want := parse(t, `spec: {resources: `+c.served+`}`), parse(t, `spec: {resources: `+c.want+`}`)
		*served.Spec.Resources = installerResources(*served.Spec.Resources, c.ranges)
		require.Equal(t, marshal(t, want), marshal(t, served))
	}
}

// The settings page is held to the PID 1's own table by a test in its module.
func TestEveryPresetIsKnown(t *testing.T) {
	page, err := os.ReadFile("../../../docs/reference/settings.md")
	require.NoError(t, err)
	listed := regexp.MustCompile(`--preset NAME.*: (.*) \|`).FindSubmatch(page)
	require.ElementsMatch(t, strings.Split(strings.Replace(string(listed[1]), " or ", ", ", 1), ", "), strings.Split(presetNames(), "|"))
}

// FuzzInject takes the words of a command line and of args with a bar between them.
func FuzzInject(f *testing.F) {
	f.Add("redis", "sh|-c", "a=b exec gosu x redis-server & wait", "candor/listen", ":9770")
	f.Add("valkey/valkey", "", "--|tini", "candor/containers", "db")
	f.Add("appliance", "", "", "candor/containers", "db")
	f.Add("empty", "", "tini|--", "candor/containers", "db")
	f.Add("a", "--|tini", "", "candor/containers", "db")
	f.Fuzz(func(t *testing.T, image, command, args, key, value string) {
		if isRecord(key) || strings.ToValidUTF8(command+args, "") != command+args {
			return
		}
		words := func(text string) []string { return strings.FieldsFunc(text, func(r rune) bool { return r == '|' }) }
		pod := &corev1.PodTemplateSpec{Spec: corev1.PodSpec{Containers: []corev1.Container{{Name: "db", Image: image, Command: words(command), Args: words(args)}}}}
		pod.Annotations = map[string]string{key: value}
		roundTrip(t, pod)
	})
}
