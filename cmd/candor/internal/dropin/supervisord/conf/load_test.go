package conf

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func write(t *testing.T, dir, name, text string) string {
	path := filepath.Join(dir, name)
	require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o755))
	require.NoError(t, os.WriteFile(path, []byte(text), 0o644))
	return path
}

func load(t *testing.T, dir, text string) (*Config, error) {
	return Load(Args{File: write(t, dir, "s.conf", text)}, []string{"LC_ALL=C", "SECRET=hunter2", "BIG=" + strings.Repeat("x", 100_000)})
}

const sample = `[supervisord]
nodaemon=true
environment=A=global,B=global
[rpcinterface:supervisor]
supervisor.rpcinterface_factory = supervisor.rpcinterface:make_main_rpcinterface
[inet_http_server]
port=127.0.0.1:9001
[supervisorctl]
serverurl=unix://%(here)s/s.sock
password=%(ENV_SECRET)s
[program:db]
command=server --name "Zoë 東京"
  --more ; a;b ; c # d
environment=B=own
stopwaitsecs=10
[program:helper]
command=helper
`

func TestSample(t *testing.T) {
	dir := t.TempDir()
	c, err := load(t, dir, sample)
	require.NoError(t, err)
	assert.Empty(t, c.Warnings)
	db, helper := c.Processes[0], c.Processes[1]
	assert.Equal(t, []string{"server", "--name", "Zoë 東京", "--more"}, db.Argv)
	assert.True(t, db.StopWaitGiven)
	assert.False(t, helper.StopWaitGiven)
	assert.Equal(t, []string{"A=global", "B=own", "SUPERVISOR_ENABLED=1", "SUPERVISOR_GROUP_NAME=db",
		"SUPERVISOR_PROCESS_NAME=db", "SUPERVISOR_SERVER_URL=http://127.0.0.1:9001"}, c.Environment(db))

	client, err := LoadClient(c.File, []string{"SECRET=hunter2"})
	require.NoError(t, err)
	assert.Equal(t, Client{"unix://" + dir + "/s.sock", Credentials{Password: "hunter2"}}, client)

	t.Chdir(dir)
	write(t, dir, "etc/supervisord.conf", sample)
	assert.Equal(t, "etc/supervisord.conf", findDefaultFile())
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	dir := t.TempDir()
	want, err := load(t, dir, sample)
	require.NoError(t, err)
	for name, text := range map[string]string{
		"CRLF":            strings.ReplaceAll(sample, "\n", "\r\n"),
		"BOM":             "\ufeff" + sample,
		"no last newline": strings.TrimSuffix(sample, "\n"),
		"tabs":            strings.NewReplacer("  ", "\t", "command=", "command\t=\t").Replace(sample),
		"trailing spaces": strings.ReplaceAll(sample, "\n", " \t\n"),
		"Latin-1 comment": sample + "; caf\xe9",
	} {
		got, err := load(t, dir, text)
		require.NoError(t, err, name)
		assert.Equal(t, want, got, name)
	}
}

func TestErrorsGiveThePlaceAndNoSecret(t *testing.T) {
	const head = "[supervisord]\n[program:a]\n"
	for _, c := range [][2]string{
		{"hunter2", "s.conf:1: text comes before"},
		{"[program:a]", "s.conf: has no [supervisord]"},
		{"[\x00s\x00", "UTF-16"},
		{head + "hunter2", "s.conf:3: expected [section] or key=value"},
		{head, "s.conf:2: [program:a] command is missing"},
		{head + "command=x 'hunter2", "s.conf:3: [program:a] command cannot be split"},
		{head + "command=%(ENV_NONE)s", "variable NONE, which is not set"},
		{head + "command=x\nprocess_name=a b", "s.conf:4: [program:a] process_name must be"},
		{"[supervisord]\nlogfile=\"/dev/null\"", "logfile begins with a quote"},
		{"[supervisord]\n[eventlistener:e]\ncommand=x\nevents=hunter2", "s.conf:4: [eventlistener:e] events must be types of event"},
		{head + "command=%(hunter2)s", "unknown %(name)"},
		{head + "command=%s hunter2", "stray %"},
		{head + "autostart=%(ENV_SECRET)s", "s.conf:3: [program:a] autostart must be true"},
		{head + "environment=A=hunter2@x", "s.conf:3: [program:a] environment must look like"},
		{"[supervisord]\n[inet_http_server]\nport=1\npassword=hunter2", "username is missing"},
		{head + "command=%(numprocs)99999999999999999999d", "width over 1000"},
		{head + "numprocs=9223372036854775807", "more than 1,000 processes"},
		{head + "command=x\n[program:b]\nnumprocs=1000", "more than 1,000 processes"},
		{head + "command=" + strings.Repeat("%(ENV_BIG)s", 11), "more than 1 MiB"},
		{head + "command=%(ENV_BIG)s\nnumprocs=1000\nprocess_name=%(process_num)d", "more than 16 MiB"},
		{head + strings.Repeat("\n", maxFileSize), "larger than 1 MiB"},
		{head + "[include]\nfiles=" + strings.Repeat("x ", 2001), "more than 2,000"},
	} {
		_, err := load(t, t.TempDir(), c[0])
		require.ErrorContains(t, err, c[1])
		assert.NotContains(t, err.Error(), "hunter2")
	}
	c, err := load(t, t.TempDir(), head+"command=x\nnumprocs=1000\nprocess_name=%(process_num)d")
	require.NoError(t, err)
	assert.Len(t, c.Processes, 1000)
}

func TestWarningsNameWhatIsIgnored(t *testing.T) {
	lines := [][2]string{
		{"[supervisord]"}, {"nodaemon=1"},
		{"directory=/", "no effect under nodaemon"},
		{"childlogdir=/x", "childlogdir is ignored"},
		{"[DEFAULT]"}, {"startsecs=2"},
		{"colour=red", "[DEFAULT] colour is ignored"},
		{"[program:a]"}, {"command=a"},
		{"--password hunter2 --x=1", "this line is ignored"},
		{"environment=A=hunter2!", "quote the value"},
		{"stdout_logfile=syslog", "syslog"},
		{"stdout_capture_maxbytes=1", "stdout_capture_maxbytes is ignored"},
		{"[eventlistener:e]"}, {"command=e"},
		{"events=TICK,PROCESS_LOG", "which candor does not send"},
		{"result_handler=x:y", "is not loaded"},
		{"[fcgi-program:f]", "no FastCGI"},
		{"[rpcinterface:x]", "no Python plug-ins"},
		{"[programme:b]", "no such kind"},
		{"[inet_http_server]", "needs [rpcinterface:supervisor]"}, {"port=1"},
		{"[include]"},
		{"files=none/*", "none/* matches no file"},
	}
	var text string
	for _, line := range lines {
		text += line[0] + "\n"
	}
	c, err := load(t, t.TempDir(), text)
	require.NoError(t, err)
	assert.Empty(t, c.InetServers)
	assert.NotContains(t, fmt.Sprint(c.Warnings), "hunter2")
	for i, line := range lines {
		if line[1] != "" {
			require.NotEmpty(t, c.Warnings, line[0])
			assert.Equal(t, Position{c.File, i + 1}, c.Warnings[0].Position)
			assert.Contains(t, c.Warnings[0].Text, line[1])
			c.Warnings = c.Warnings[1:]
		}
	}
	assert.Empty(t, c.Warnings)
}

func FuzzINI(f *testing.F) {
	f.Add(sample)
	f.Add("[eventlistener:e]\ncommand=x\nevents=TICK, process_log\nbuffer_size=5")
	f.Add("[group:g]\nprograms=a\n[program:a]\ncommand=x\nnumprocs=2\nprocess_name=%(process_num)d\numask=1\nexitcodes=1")
	f.Fuzz(func(t *testing.T, text string) {
		l := &loader{doc: newDocument()}
		if l.doc.parse("f", text) != nil {
			return
		}
		l.readServers()
		processes := l.allProcesses("")
		l.allWarnings()
		for _, p := range processes {
			require.True(t, l.err != nil || len(p.Argv) > 0 && p.Name != "")
		}
		require.LessOrEqual(t, len(processes), maxProcesses)
	})
}

func FuzzExpand(f *testing.F) {
	f.Add("a%%%(n)+05.2d%(text)-9.1s")
	lookup := func(name string) (binding, bool) { return binding{"-12", name == "n"}, name != "" }
	f.Fuzz(func(t *testing.T, text string) {
		out, _ := expand(text, lookup)
		require.LessOrEqual(t, len(out), maxFileSize)
		out, err := expand(strings.ReplaceAll(text, "%", "%%"), lookup)
		if len(text) <= maxFileSize {
			require.NoError(t, err)
			require.Equal(t, text, out)
		}
	})
}

func FuzzEnvironment(f *testing.F) {
	f.Add(`A="x,y",B=z#c`)
	f.Fuzz(func(t *testing.T, text string) {
		pairs, _, _ := parseEnvironment(text)
		require.NotContains(t, pairs, "")
		value := strings.Trim(strings.ReplaceAll(text, `"`, ""), "'")
		pairs, lossy, err := parseEnvironment(`A="` + value + `",B=c`)
		require.NoError(t, err)
		require.False(t, lossy)
		require.Equal(t, map[string]string{"A": value, "B": "c"}, pairs)
	})
}
