package server

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/candor-init/candor/internal/database"
	"github.com/candor-init/candor/internal/model"
)

// tree reads command lines, parted by "; ". Each ">" before one puts it a level deeper. The first is the command.
// A process keeps its pid for as long as its line stays the same.
func tree(text string, pids map[string]model.PID) (list []model.Process) {
	parents := []model.PID{1}
	for i, line := range strings.Split(text, "; ") {
		command := strings.TrimLeft(line, ">")
		args, depth := strings.Fields(command), len(line)-len(command)
		if pids[line] == 0 {
			pids[line] = model.PID(len(pids) + 10)
		}
		pid := pids[line]
		if i == 0 {
			pid = 2
		}
		list = append(list, model.Process{
			PID: pid, Parent: parents[depth], Name: args[0][:min(15, len(args[0]))], Args: args, ShellOrExecTool: args[0] == "bash",
		})
		parents = append(parents[:depth+1], pid)
	}
	return list
}

// phase is an observation that lasts for a time, and the stage at its end.
type phase struct {
	lasts time.Duration
	tree  string
	obs   Observation
	want  Stage
}

func TestStages(t *testing.T) {
	const (
		moment    = 200 * time.Millisecond
		second    = time.Second
		script    = "bash entry.sh"
		temporary = "postgres -c listen_addresses= -p 5432"
	)
	empty, written := Observation{}, Observation{DirWritten: true}
	local, exposed := Observation{DirWritten: true, Reach: Loopback}, Observation{DirWritten: true, Reach: Network}
	answering := Observation{DirWritten: true, ChecksPassed: true}
	for _, c := range []struct {
		name, preset string
		phases       []phase
	}{
		{"the official script", "postgres", []phase{
			{moment, script + "; >find /data", empty, NoSetup},
			{moment, script + "; >initdb", empty, SettingUp},
			{5 * time.Minute, script + "; >curl seed; " + temporary + "; >postgres: checkpointer", answering, SettingUp},
			{moment, "postgres", written, ServerStarting},
			{moment, "postgres", exposed, Over},
		}},
		{"a real server that never listens", "mysql", []phase{
			{moment, script + "; >mysqld --verbose --help", empty, NoSetup},
			{moment, script + "; >mysqld --initialize-insecure", empty, SettingUp},
			{20 * second, script + "; >mysqld --daemonize; >>mysqld --daemonize --child", written, SettingUp},
			{4 * second, "mysqld", written, ServerStarting},
			{2 * second, "mysqld", written, Over},
		}},
		{"a tool with a long name", "mysql", []phase{{moment, script + "; >mariadb-install-db", empty, SettingUp}}},
		{"MongoDB's temporary server", "mongodb", []phase{
			{2 * time.Minute, script + "; >sleep 120; mongod --pidfilepath /tmp/docker-entrypoint-temp-mongod.pid", local, SettingUp},
		}},
		{"a script that waits for its server", "postgres", []phase{
			{moment, script + "; >initdb", written, SettingUp},
			{moment, script + "; >postgres; >tee log", local, SettingUp},
			{second, script + "; >postgres; >tee log", local, Over},
		}},
		{"a script that waits for a slow server to start", "mongodb", []phase{
			{6 * second, script + "; >mongod --fork; >>mongod --fork --child", written, SettingUp},
			{moment, script + "; >mongod --fork; >>mongod --fork --child", exposed, SettingUp},
		}},
		{"a daemon", "postgres", []phase{{2 * second, script + "; >tail -F log; postgres", local, Over}}},
		{"a server on a socket", "postgres", []phase{{2 * second, script + "; >postgres", answering, Over}}},
		{"a server that shuts down", "postgres", []phase{
			{moment, script + "; >postgres; >psql", local, SettingUp},
			{10 * second, script + "; >postgres", answering, SettingUp},
		}},
		{"a server that nobody reaches", "postgres", []phase{
			{29 * second, script + "; >postgres", written, SettingUp},
			{2 * second, script + "; >postgres", written, Over},
		}},
		{"a shell that is blocked", "postgres", []phase{{20 * second, script + "; postgres", local, SettingUp}}},
		{"a loop beside a server on loopback", "postgres", []phase{
			{29 * second, script + "; >postgres; >sleep 5", local, SettingUp},
			{2 * second, script + "; >postgres; >sleep 5", local, Over},
		}},
		{"a long load into an exposed server", "mysql", []phase{
			{3 * second, script + "; >mysqld; >sleep 3", exposed, SettingUp},
			{time.Hour, script + "; >mysqld; >mysql app", exposed, SettingUp},
			{4 * second, script + "; >mysqld; >cron", exposed, SettingUp},
			{2 * second, script + "; >mysqld; >cron", exposed, Over},
		}},
		{"a long restore", "postgres", []phase{{time.Hour, script + "; >tar x", written, SettingUp}}},
		{"a server of another name", "postgres", []phase{{31 * second, script + "; >edb-postgres", answering, Over}}},
		{"data that lies elsewhere", "mysql", []phase{
			{time.Minute, script + "; >mysqld; >cron", empty, NoSetup},
			{moment, script + "; >mysqld; >cron", Observation{Reach: Loopback}, Over},
		}},
		{"a neighbour's server", "mysql", []phase{{time.Minute, script + "; >sleep 60", Observation{Reach: Network}, NoSetup}}},
		{"no script", "mongodb", []phase{{moment, "mongod", written, Over}}},
		{"a replica that waits for its primary", "postgres", []phase{
			{time.Minute, script + "; >pg_basebackup", empty, NoSetup},
			{time.Hour, script + "; >pg_basebackup", written, SettingUp},
			{moment, script + "; >sleep 1", empty, NoSetup},
			{moment, script + "; >pg_basebackup", written, SettingUp},
			{moment, script, Observation{Stopping: true}, SettingUp},
		}},
		{"a manager", "postgres", []phase{{moment, "patroni; >pg_basebackup", written, Over}}},
		{"a person who fills the directory", "postgres", []phase{
			{time.Minute, "bash", empty, NoSetup},
			{moment, "bash", written, Over},
		}},
		{"no /proc", "postgres", []phase{
			{time.Minute, script, Observation{NoProc: true, DirWritten: true}, SettingUp},
			{moment, script, Observation{NoProc: true, DirWritten: true, ChecksPassed: true}, Over},
		}},
	} {
		t.Run(c.name, func(t *testing.T) {
			now, pids := time.Unix(0, 0), map[string]model.PID{}
			startup := NewStartup(database.Find(c.preset), model.Server{}, true, now)
			for _, phase := range c.phases {
				phase.obs.Tree, phase.obs.CommandPID = tree(phase.tree, pids), 2
				for end := now.Add(phase.lasts); now.Before(end); {
					now = now.Add(100 * time.Millisecond)
					startup.Observe(now, phase.obs)
				}
				require.Equal(t, phase.want, startup.Stage(), phase.tree)
			}
		})
	}
}

func TestATemporaryServerStaysSoWhileItExits(t *testing.T) {
	db, now := database.Find("mongodb"), time.Unix(0, 0)
	startup := NewStartup(db, model.Server{Names: []string{"mongod"}}, true, now)
	obs := Observation{CommandPID: 2, TrackedPID: 2, DirWritten: true, Reach: Loopback, ChecksPassed: true}
	obs.Tree = tree("bash entry.sh; >mongod --fork --pidfilepath /tmp/docker-entrypoint-temp-mongod.pid", map[string]model.PID{})
	startup.Observe(now, obs)
	obs.Tree[1].Args = nil
	startup.Observe(now.Add(2*time.Second), obs)
	require.Equal(t, SettingUp, startup.Stage())
}

func TestAStoppingScriptFinishesOnlyByBecomingTheServer(t *testing.T) {
	start, pids := time.Unix(0, 0), map[string]model.PID{}
	startup := NewStartup(database.Find("postgres"), model.Server{}, true, start)
	for _, after := range []time.Duration{0, time.Hour} {
		startup.Observe(start.Add(after), Observation{Tree: tree("bash entry.sh; >postgres", pids), CommandPID: 2, DirWritten: true, Reach: Network, Stopping: true})
	}
	require.Equal(t, SettingUp, startup.Stage())
	startup.Observe(start.Add(2*time.Hour), Observation{Tree: tree("postgres", pids), CommandPID: 2, DirWritten: true, Reach: Network, Stopping: true})
	require.Equal(t, Over, startup.Stage())
}

func TestTheNameThatACommandEndsUnderShowsThatItBecameTheServer(t *testing.T) {
	for name, c := range map[string]struct {
		lastSeen model.Process
		want     Stage
	}{
		"between two snapshots":              {model.Process{Name: "entry.sh", Args: []string{"bash", "entry.sh"}}, Over},
		"seen during its exec or its exit":   {model.Process{Name: "mysqld"}, Over},
		"seen as a zombie":                   {model.Process{Name: "mysqld", Zombie: true}, Over},
		"but not if it was the tool":         {model.Process{Name: "mysqld", Args: []string{"mysqld", "--initialize"}}, SettingUp},
		"nor if it was a script of the name": {model.Process{Name: "mysqld", Args: []string{"bash", "/opt/mysqld"}}, SettingUp},
	} {
		t.Run(name, func(t *testing.T) {
			now := time.Unix(0, 0)
			startup := NewStartup(database.Find("mysql"), model.Server{}, true, now)
			startup.Observe(now, Observation{Tree: tree("bash entry.sh; >mariadb-install-db", map[string]model.PID{}), CommandPID: 2, DirWritten: true})
			c.lastSeen.PID, c.lastSeen.Parent = 2, 1
			startup.Observe(now.Add(time.Second), Observation{Tree: []model.Process{c.lastSeen}, CommandPID: 2, DirWritten: true})
			startup.CommandEnded("mysqld")
			require.Equal(t, c.want, startup.Stage())
		})
	}
}
