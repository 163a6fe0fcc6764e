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
			PID: pid, Parent: parents[depth], Name: args[0][:min(15, len(args[0]))], Args: args, Launcher: args[0] == "bash",
		})
		parents = append(parents[:depth+1], pid)
	}
	return list
}

// phase is a sight that lasts for a time, and the stage at its end.
type phase struct {
	lasts time.Duration
	tree  string
	sight Sight
	want  BootStage
}

func TestStages(t *testing.T) {
	const (
		moment    = 200 * time.Millisecond
		second    = time.Second
		script    = "bash entry.sh"
		temporary = "postgres -c listen_addresses= -p 5432"
	)
	empty, written := Sight{}, Sight{Written: true}
	local, exposed := Sight{Written: true, Reach: Loopback}, Sight{Written: true, Reach: Network}
	answering := Sight{Written: true, Answers: true}
	for _, c := range []struct {
		name, preset string
		phases       []phase
	}{
		{"the official script", "postgres", []phase{
			{moment, script + "; >find /data", empty, NotBegun},
			{moment, script + "; >initdb", empty, UnderWay},
			{5 * time.Minute, script + "; >curl seed; " + temporary + "; >postgres: checkpointer", answering, UnderWay},
			{moment, "postgres", written, Starting},
			{moment, "postgres", exposed, Over},
		}},
		{"a real server that never listens", "mysql", []phase{
			{moment, script + "; >mysqld --verbose --help", empty, NotBegun},
			{moment, script + "; >mysqld --initialize-insecure", empty, UnderWay},
			{20 * second, script + "; >mysqld --daemonize; >>mysqld --daemonize --child", written, UnderWay},
			{4 * second, "mysqld", written, Starting},
			{2 * second, "mysqld", written, Over},
		}},
		{"a tool with a long name", "mysql", []phase{{moment, script + "; >mariadb-install-db", empty, UnderWay}}},
		{"MongoDB's temporary server", "mongodb", []phase{
			{2 * time.Minute, script + "; >sleep 120; mongod --pidfilepath /tmp/docker-entrypoint-temp-mongod.pid", local, UnderWay},
		}},
		{"a script that waits for its server", "postgres", []phase{
			{moment, script + "; >initdb", written, UnderWay},
			{moment, script + "; >postgres; >tee log", local, UnderWay},
			{second, script + "; >postgres; >tee log", local, Over},
		}},
		{"a script that waits for a slow server to start", "mongodb", []phase{
			{6 * second, script + "; >mongod --fork; >>mongod --fork --child", written, UnderWay},
			{moment, script + "; >mongod --fork; >>mongod --fork --child", exposed, UnderWay},
		}},
		{"a daemon", "postgres", []phase{{2 * second, script + "; >tail -F log; postgres", local, Over}}},
		{"a server on a socket", "postgres", []phase{{2 * second, script + "; >postgres", answering, Over}}},
		{"a server that shuts down", "postgres", []phase{
			{moment, script + "; >postgres; >psql", local, UnderWay},
			{10 * second, script + "; >postgres", answering, UnderWay},
		}},
		{"a server that nobody reaches", "postgres", []phase{
			{29 * second, script + "; >postgres", written, UnderWay},
			{2 * second, script + "; >postgres", written, Over},
		}},
		{"a shell that is blocked", "postgres", []phase{{20 * second, script + "; postgres", local, UnderWay}}},
		{"a loop beside a server on loopback", "postgres", []phase{
			{29 * second, script + "; >postgres; >sleep 5", local, UnderWay},
			{2 * second, script + "; >postgres; >sleep 5", local, Over},
		}},
		{"a long load into an exposed server", "mysql", []phase{
			{3 * second, script + "; >mysqld; >sleep 3", exposed, UnderWay},
			{time.Hour, script + "; >mysqld; >mysql app", exposed, UnderWay},
			{4 * second, script + "; >mysqld; >cron", exposed, UnderWay},
			{2 * second, script + "; >mysqld; >cron", exposed, Over},
		}},
		{"a long restore", "postgres", []phase{{time.Hour, script + "; >tar x", written, UnderWay}}},
		{"a server of another name", "postgres", []phase{{31 * second, script + "; >edb-postgres", answering, Over}}},
		{"data that lies elsewhere", "mysql", []phase{
			{time.Minute, script + "; >mysqld; >cron", empty, NotBegun},
			{moment, script + "; >mysqld; >cron", Sight{Reach: Loopback}, Over},
		}},
		{"a neighbour's server", "mysql", []phase{{time.Minute, script + "; >sleep 60", Sight{Reach: Network}, NotBegun}}},
		{"no script", "mongodb", []phase{{moment, "mongod", written, Over}}},
		{"a replica that waits for its primary", "postgres", []phase{
			{time.Minute, script + "; >pg_basebackup", empty, NotBegun},
			{time.Hour, script + "; >pg_basebackup", written, UnderWay},
			{moment, script + "; >sleep 1", empty, NotBegun},
			{moment, script + "; >pg_basebackup", written, UnderWay},
			{moment, script, Sight{Disturbed: true}, UnderWay},
		}},
		{"a manager", "postgres", []phase{{moment, "patroni; >pg_basebackup", written, Over}}},
		{"a person who fills the directory", "postgres", []phase{
			{time.Minute, "bash", empty, NotBegun},
			{moment, "bash", written, Over},
		}},
		{"no /proc", "postgres", []phase{
			{time.Minute, script, Sight{Blind: true, Written: true}, UnderWay},
			{moment, script, Sight{Blind: true, Written: true, Answers: true}, Over},
		}},
	} {
		t.Run(c.name, func(t *testing.T) {
			now, pids := time.Unix(0, 0), map[string]model.PID{}
			progress := FollowFirstBoot(database.Find(c.preset), model.Server{}, true, now)
			for _, phase := range c.phases {
				phase.sight.Tree, phase.sight.Command = tree(phase.tree, pids), 2
				for end := now.Add(phase.lasts); now.Before(end); {
					now = now.Add(100 * time.Millisecond)
					progress.Observe(now, phase.sight)
				}
				require.Equal(t, phase.want, progress.Stage(), phase.tree)
			}
		})
	}
}

func TestATemporaryServerStaysSoWhileItExits(t *testing.T) {
	db, now := database.Find("mongodb"), time.Unix(0, 0)
	progress := FollowFirstBoot(db, model.Server{Names: []string{"mongod"}}, true, now)
	sight := Sight{Command: 2, Main: 2, Written: true, Reach: Loopback, Answers: true}
	sight.Tree = tree("bash entry.sh; >mongod --fork --pidfilepath /tmp/docker-entrypoint-temp-mongod.pid", map[string]model.PID{})
	progress.Observe(now, sight)
	sight.Tree[1].Args = nil
	progress.Observe(now.Add(2*time.Second), sight)
	require.Equal(t, UnderWay, progress.Stage())
}

func TestADisturbedScriptFinishesOnlyByBecomingTheServer(t *testing.T) {
	start, pids := time.Unix(0, 0), map[string]model.PID{}
	progress := FollowFirstBoot(database.Find("postgres"), model.Server{}, true, start)
	for _, after := range []time.Duration{0, time.Hour} {
		progress.Observe(start.Add(after), Sight{Tree: tree("bash entry.sh; >postgres", pids), Command: 2, Written: true, Reach: Network, Disturbed: true})
	}
	require.Equal(t, UnderWay, progress.Stage())
	progress.Observe(start.Add(2*time.Hour), Sight{Tree: tree("postgres", pids), Command: 2, Written: true, Reach: Network, Disturbed: true})
	require.Equal(t, Over, progress.Stage())
}

func TestTheNameThatACommandEndsUnderShowsThatItBecameTheServer(t *testing.T) {
	for name, c := range map[string]struct {
		lastLook model.Process
		want     BootStage
	}{
		"between two looks":                  {model.Process{Name: "entry.sh", Args: []string{"bash", "entry.sh"}}, Over},
		"seen during its exec or its exit":   {model.Process{Name: "mysqld"}, Over},
		"seen as a zombie":                   {model.Process{Name: "mysqld", Zombie: true}, Over},
		"but not if it was the tool":         {model.Process{Name: "mysqld", Args: []string{"mysqld", "--initialize"}}, UnderWay},
		"nor if it was a script of the name": {model.Process{Name: "mysqld", Args: []string{"bash", "/opt/mysqld"}}, UnderWay},
	} {
		t.Run(name, func(t *testing.T) {
			now := time.Unix(0, 0)
			progress := FollowFirstBoot(database.Find("mysql"), model.Server{}, true, now)
			progress.Observe(now, Sight{Tree: tree("bash entry.sh; >mariadb-install-db", map[string]model.PID{}), Command: 2, Written: true})
			c.lastLook.PID, c.lastLook.Parent = 2, 1
			progress.Observe(now.Add(time.Second), Sight{Tree: []model.Process{c.lastLook}, Command: 2, Written: true})
			progress.EndedAs("mysqld")
			require.Equal(t, c.want, progress.Stage())
		})
	}
}
