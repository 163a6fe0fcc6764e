//go:build servers

package checks

import (
	"io"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/candor-init/candor/test/testkit/container"
	"github.com/candor-init/candor/test/testkit/servers"
)

func TestABackupSidecarWithTheSameEntryPoint(t *testing.T) {
	t.Parallel()
	s := servers.Postgres(t)
	usePort(s, "5432")
	script := container.Write(t, s.Beside("docker-entrypoint.sh"), "#!/bin/sh\nexec \"$@\"\n")
	entryPoint := slices.Concat(withoutPtrace, []string{"candor", "--preset", "postgres", "--listen", ":9770", "--user", "postgres", "--"})
	dump := "until " + servers.PostgresBin(t) + "/pg_dump -h 127.0.0.1 >/dev/null 2>&1; do sleep .1; done; echo dumped; "

	// One that starts first leaves the port to the server. This one keeps its user, as under the official image's script.
	first := start(t, s, withoutPtrace, []string{"env", "PGUSER=postgres", "candor", "--preset", "postgres", "--listen", ":9770", "--",
		script, "sh", "-c", "echo started; " + dump + "sleep 2"})
	first.Await("started")
	// This one has the server's user, whose sockets root cannot simply tell apart.
	sameUser := start(t, s, entryPoint, []string{script, "sh", "-c", "echo started; " + dump + "sleep 2"})
	sameUser.Await("started")
	server := start(t, s, entryPoint, []string{script}, s.Args)
	server.AwaitReady()
	server.AwaitRoute(candorsPort, "/readyz", 200)

	sidecars := []*container.Container{
		first, sameUser,
		start(t, s, entryPoint, []string{script, "sh", "-c", dump + "sleep 2"}),
		start(t, s, entryPoint, []string{"sh", "-c", dump + "sleep 2"}),
	}
	for _, sidecar := range sidecars {
		require.Zero(t, sidecar.Wait())
		require.Contains(t, sidecar.Output(), "dumped")
		require.NotContains(t, sidecar.Output(), "is ready")
	}
	require.Zero(t, start(t, s, entryPoint, []string{script, s.Args[0], "--version"}).Wait())
	require.Equal(t, 125, start(t, s, entryPoint, []string{script, "postgres"}).Wait(), "a second server is still refused")
}

func TestAServerBehindAScriptGetsThePortOnceItIsFree(t *testing.T) {
	t.Parallel()
	s, listen := servers.Redis(t), container.Address()
	squatter := start(t, s, container.ScriptArgs("exec sleep 9999", "--listen", listen))
	squatter.AwaitRoute(listen, "/livez", 200)
	s.Args = append([]string{"env"}, s.Args...)
	c := start(t, s, presetOnly(s, "--listen", listen))
	c.Await("going on without the port")
	squatter.Stop()
	c.AwaitMetric(listen, `candor_program_ready{program="redis"}`, 1)
}

func TestASidecarThatHasThePortGivesItToTheServer(t *testing.T) {
	t.Parallel()
	for name, launcher := range map[string][]string{"by its name": nil, "behind a script": {"env"}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s, listen := servers.Redis(t), container.Address()
			sidecar := start(t, s, container.ScriptArgs("exec sleep 9999", "--preset", "redis", "--name", "backup", "--listen", listen))
			sidecar.AwaitRoute(listen, "/livez", 200)
			scraper := sidecar.Dial(listen)
			_, err := io.WriteString(scraper, "GET /livez HTTP/1.1\r\nHost: db\r\n\r\n")
			require.NoError(t, err)
			_, err = scraper.Read(make([]byte, 1))
			require.NoError(t, err)

			s.Args = append(launcher, s.Args...)
			server := start(t, s, presetOnly(s, "--listen", listen))
			server.AwaitMetric(listen, `candor_program_ready{program="redis"}`, 1)
			sidecar.Await("has asked for " + listen)
			require.NoError(t, scraper.SetDeadline(time.Now().Add(container.Patience/2)))
			_, err = io.ReadAll(scraper)
			require.NoError(t, err, "a connection that is kept open must not stay with the sidecar")

			require.Equal(t, 125, start(t, s, container.ScriptArgs("true", "--listen", listen)).Wait(), "a server gives it to nobody")
			require.True(t, sidecar.Running())
		})
	}
}
