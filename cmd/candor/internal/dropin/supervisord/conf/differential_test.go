//go:build servers

package conf

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/candor-init/candor/internal/model"
	"github.com/candor-init/candor/test/testkit/need"
)

type (
	object = map[string]any
	list   = []any
)

// summary has the shape that testdata/settings.py prints.
func summary(c *Config) object {
	log := func(l Log) list { return list{l.To, l.Path, l.MaxBytes, l.Backups} }
	uid := func(u *User) any {
		if u == nil {
			return nil
		}
		return u.UID
	}
	login := func(c Credentials) list { return list{c.Username, c.Password} }
	autorestart := map[model.RestartMode]string{model.Never: "false", model.Always: "true", model.OnFailure: "unexpected"}
	bufferSize := func(p Process) int {
		if p.Listener == nil {
			return 0
		}
		return p.Listener.BufferSize
	}
	servers, processes := list{}, list{}
	for _, s := range c.InetServers {
		servers = append(servers, append(list{s.Host, s.Port}, login(s.Credentials)...))
	}
	for _, s := range c.UnixServers {
		servers = append(servers, append(list{s.Path, s.Mode, s.UID, s.GID}, login(s.Credentials)...))
	}
	for _, p := range c.Processes {
		environment := map[string]string{}
		maps.Copy(environment, c.Daemon.Environment)
		maps.Copy(environment, p.Environment)
		processes = append(processes, object{
			"name": p.Name, "group": p.Group, "argv": p.Argv, "priority": p.Priority,
			"start": list{p.AutoStart, autorestart[p.AutoRestart], p.MinUptime.Seconds(), p.StartRetries, append([]int{}, p.ExitCodes...)},
			"stop":  list{p.StopSignal, p.StopWait.Seconds(), p.StopAsGroup, p.KillAsGroup},
			"uid":   uid(p.User), "directory": p.Directory, "umask": p.Umask, "environment": environment,
			"buffer": bufferSize(p), "url": p.ServerURL, "logs": list{p.RedirectStderr, log(p.Stdout), log(p.Stderr)},
		})
	}
	d := c.Daemon
	return object{
		"nodaemon": d.NoDaemon, "identifier": d.Identifier, "log": log(d.Log), "level": d.LogLevel, "silent": d.Silent, "pidfile": d.PidFile, "minfds": d.MinFDs,
		"uid": uid(d.User), "directory": d.Directory, "umask": d.Umask, "servers": servers, "processes": processes,
	}
}

// compare loads each command line here and in supervisord, and returns how many both accepted.
func compare(t *testing.T, environ []string, commandLines [][]string) (accepted int) {
	need.Program(t, "supervisord", "supervisor")
	input, err := json.Marshal(commandLines)
	require.NoError(t, err)
	cmd := exec.Command("/usr/bin/python3", "testdata/settings.py")
	cmd.Stdin, cmd.Stderr, cmd.Env = bytes.NewReader(input), os.Stderr, append(environ, "PYTHONUTF8=1")
	output, err := cmd.Output()
	require.NoError(t, err)
	var want []json.RawMessage
	require.NoError(t, json.Unmarshal(output, &want))
	for i, line := range commandLines {
		var got object
		var config *Config
		args, err := ParseArgs(line)
		if err == nil {
			config, err = Load(args, environ)
		}
		if err == nil {
			got = summary(config)
			accepted++
		}
		encoded, encodeErr := json.Marshal(got)
		require.NoError(t, encodeErr)
		text, _ := os.ReadFile(args.File)
		require.JSONEq(t, string(want[i]), string(encoded), "%q: %v\n%s", line, err, text)
	}
	return accepted
}

func TestCommandLineAgreesWithSupervisord(t *testing.T) {
	dir := t.TempDir()
	file := write(t, dir, "s.conf", "[supervisord]\nloglevel=warn\nminfds=7\numask=077\n[program:a]\ncommand=a")
	var lines [][]string
	for _, options := range []string{
		"", "-n", "-ns", "-nuroot", "-u 0 -m 027 -d DIR", "-l DIR/100% -y 1kb -z 3", "-e DEBUG -j DIR/p -a 99", "-kt -i x -q DIR",
		"--nodaemon --silent --user=root", "--logfile DIR/l --logfile_max=2MB --logfile_backups 0", "--pid rel --minprocs=3 --",
		"--log x", "--nodaemon=1", "-x", "word", "-u", "-m 9", "-e loud", "-d DIR/none", "-u no-such-user",
	} {
		line := []string{"-c", file}
		for _, word := range strings.Fields(options) {
			line = append(line, strings.ReplaceAll(word, "DIR", dir))
		}
		lines = append(lines, line)
	}
	require.Equal(t, 11, compare(t, nil, lines))
}

// generator writes awkward files. In its lists of values, those after "|" are bad and picked seldom.
type generator struct {
	*rand.Rand
	strings.Builder
}

func (g *generator) pick(choices ...string) string { return choices[g.IntN(len(choices))] }

func (g *generator) soup(pieces ...string) (text string) {
	for range g.IntN(7) {
		text += g.pick(pieces...)
	}
	return text
}

func (g *generator) key(indent, key, choices string) {
	good, bad, hasBad := strings.Cut(choices, "|")
	if hasBad && g.IntN(40) == 0 {
		good = bad
	}
	fmt.Fprint(g, indent, g.pick(key, key, strings.ToUpper(key)), g.pick("=", " = ", ":", "\t:\t", "=\u00a0"),
		g.pick(strings.Split(good, "¦")...), g.pick("", "", "  ", "\t", " ; note", "\t# é = [x]"), "\n",
		g.pick("", "", "", "\n", "  \n", "; a=b\n", "     # c\n"))
}

func (g *generator) section(name string, required int, keys ...string) {
	indent := g.pick("", "", " ", "\t")
	fmt.Fprint(g, "[", name, "]", g.pick("", "", " ", " ; note", " junk"), "\n")
	for i := 0; i < len(keys); i += 2 {
		if i < 2*required || g.IntN(3) == 0 {
			g.key(indent, keys[i], keys[i+1])
		}
	}
	if g.IntN(100) == 0 {
		g.WriteString(g.pick("stray\n", "=x\n", "[]\n", "[open\n", "    more\n"))
	}
}

const booleans = "true¦False¦YES¦no¦on¦off¦1¦0|2¦¦t"

func (g *generator) program(name string) {
	command := "run " + g.soup(" ", "a", "é", `"b c"`, `'d\'`, `\ `, "%%", "%(here)s", "%(ENV_A)s", "%(ENV_A)-7.2s", "%(ENV_A)9s", "\n    x",
		"\n\n\t\t\ty", "%(program_name)s", "%(group_name)s", "%(host_node_name)s", "%(numprocs)s", "%(process_num)03d",
		"%(process_num)+-4d", "%(process_num)05.2i", "%(process_num) d", "=", ":", "[x]")
	environment := g.soup("A", "B", "=", "=", ",", `"`, "'", " ", "x/y", "é", "@", "\n    ", `"p,q"`)
	g.section("program:"+name, 2,
		"command", command+"¦"+command+`¦sh -c "a;b"¦x#y¦sh -c 'z'\ %(ENV_A)s|a %¦%(nope)s¦%(ENV_A)d¦"a ;b"¦%(ENV_OWN)s¦`,
		"process_name", "%(program_name)s_%(process_num)02d¦"+name+"%(process_num)s|same",
		"numprocs", "1¦2¦3¦0|x", "numprocs_start", "0¦9¦-1", "priority", "1¦-5¦+20¦1_000¦007|1.5¦_1¦1__0",
		"autostart", booleans, "autorestart", "true¦FALSE¦Unexpected¦0|maybe", "startsecs", "0¦5|5s", "startretries", "0¦9",
		"exitcodes", "0¦0, 2¦¦1,\n    255|256¦0,", "stopsignal", "INT¦sigquit¦9¦usr2¦IOT|NOPE¦99", "stopwaitsecs", "0¦600",
		"stopasgroup", booleans, "killasgroup", "true|false", "redirect_stderr", booleans,
		"user", "root¦0¦nobody|no-such-user¦", "umask", "022¦7¦0o27|8", "directory", "/tmp¦%(here)s/%(process_num)d¦rel¦~",
		"environment", `A="x,y",OWN=b¦A='q"',`+"\n    "+`B=/a:b(c),¦A="%(process_num)d %%"¦A=""¦A=x#y¦A=x!¦K=`+environment+`|A¦A=¦A=1 B=2¦`+environment,
		"stdout_logfile", "AUTO¦none¦Off¦/dev/null¦/dev/stdout¦/dev/stderr¦%(here)s/%(ENV_A)s.log¦~/%%%%.log|/no/such/x¦/tmp/%%",
		"stdout_logfile_maxbytes", "0¦10¦1kb¦2 MB¦3GB|1.5MB¦1TB", "stdout_logfile_backups", "0¦3",
		"stderr_logfile", "auto¦NONE¦¦/dev/stderr¦/tmp/%(program_name)s", "stderr_logfile_maxbytes", "5KB",
		"serverurl", "AUTO¦http://x:1", "unknown", "%")
}

func (g *generator) flush() string {
	defer g.Reset()
	return strings.ReplaceAll(strings.TrimSuffix(g.String(), g.pick("", "\n")), "\n", g.pick("\n", "\n", "\r\n", "\r"))
}

func TestGeneratedFilesAgreeWithSupervisord(t *testing.T) {
	g, root := &generator{Rand: rand.New(rand.NewPCG(4, 2))}, t.TempDir()
	var lines [][]string
	for i := range 1000 {
		dir := filepath.Join(root, fmt.Sprint(i))
		g.section("supervisord", 0, "nodaemon", booleans, "silent", booleans, "logfile", "%(here)s/l¦rel.log¦/dev/stdout|/no/such/l",
			"logfile_maxbytes", "0¦1MB", "logfile_backups", "2", "loglevel", "WARN¦blather|warning", "pidfile", "~/p¦/tmp/../tmp/p",
			"minfds", "10000|many", "user", "root", "umask", "002", "directory", "/tmp¦%(here)s|/no/such",
			"environment", `A="global",G="%(ENV_A)s%%%%"¦G=1|G="%%"`)
		g.section("DEFAULT", 0, "startretries", "7", "autostart", booleans)
		g.WriteString("[rpcinterface:supervisor]\nsupervisor.rpcinterface_factory = supervisor.rpcinterface:make_main_rpcinterface\n")
		for _, optional := range []func(){
			func() { g.section("inet_http_server", 1, "port", "9001¦*:9001¦:1¦LocalHost:80|0¦a:¦x") },
			func() {
				g.section("unix_http_server", 3, "file", "%(here)s/s¦s.sock¦~/s", "username", "u", "password", "p%%;#¦{SHA}ab",
					"chmod", "0770¦600|rw", "chown", "root¦0:0¦nobody:root|root:no-such-group")
			},
			func() { g.section("group:g", 1, "programs", "b,a¦ a ¦a,\n    b|c¦a,", "priority", "5¦2000") },
			func() {
				g.section("include", 1, "files", "d/*.conf¦%(here)s/d/[!y].conf none/*¦d/y.conf\n    d/x.conf¦*/.h*")
			},
			func() { g.program("a") },
			func() {
				g.section("eventlistener:e", 2, "command", "listen", "events", "TICK_5¦process_state, Tick¦EVENT,\n    PROCESS_LOG|¦TICK_7¦TICK,",
					"priority", "5¦2000", "buffer_size", "1¦100|0¦x", "redirect_stderr", "false|true")
			},
		} {
			if g.IntN(2) == 0 {
				optional()
			}
		}
		g.program("b")
		g.program("a")
		lines = append(lines, []string{"-c", write(t, dir, "main.conf", g.flush())})
		for _, name := range []string{"x", "y", ".hidden"} {
			g.program(g.pick("a", "é", name))
			write(t, dir, "d/"+name+".conf", g.flush())
		}
	}
	accepted := compare(t, []string{"A=välue", "HOME=" + root}, lines)
	t.Logf("%d of %d files are valid", accepted, len(lines))
	require.InDelta(t, 500, accepted, 400, "both valid and invalid files should be common")
}
