//go:build servers

// Package causes tests what candor says of why a server failed, and the watching of output that this rests on.
package causes

import (
	"encoding/json"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/candor-init/candor/internal/model"
	"github.com/candor-init/candor/test/testkit/container"
	"github.com/candor-init/candor/test/testkit/servers"
)

func TestMain(m *testing.M) { container.Main(m) }

// pod is what outlives a container: its state directory, its termination log, its port and its variables.
type pod struct {
	t            *testing.T
	dir, address string
	env          []string
	setup        string
}

func newPod(t *testing.T) *pod {
	return &pod{t: t, dir: container.Dir(t), address: container.Address()}
}

func (p *pod) spec(flags []string, command ...string) container.Spec {
	own := []string{"candor", "--state-dir", p.dir, "--termination-log", filepath.Join(p.dir, "message"), "--listen", p.address}
	return container.Spec{Args: slices.Concat(own, flags, []string{"--"}, command), Env: p.env, Setup: p.setup}
}

func (p *pod) script(script string, flags ...string) *container.Container {
	return container.Start(p.t, p.spec(append([]string{"--name", "db"}, flags...), "sh", "-c", script))
}

func (p *pod) server(s *servers.Server, flags ...string) *container.Container {
	spec := p.spec(slices.Concat(s.Flags(), []string{"--check-interval", "100ms", "--check-timeout", "1h"}, flags), s.Args...)
	spec.Network = s.Network
	return container.Start(p.t, spec)
}

func (p *pod) message() string {
	content, err := os.ReadFile(filepath.Join(p.dir, "message"))
	require.NoError(p.t, err)
	return strings.TrimSuffix(string(content), "\n")
}

func (p *pod) ask(args ...string) string {
	c := container.Start(p.t, container.Spec{Args: slices.Concat([]string{"candor"}, args, []string{"--state-dir", p.dir}), Env: p.env})
	require.Zero(p.t, c.Wait())
	return c.Output()
}

func (p *pod) lastEnding() model.Ending {
	var endings []model.Ending
	require.NoError(p.t, json.Unmarshal([]byte(p.ask("history", "--json")), &endings))
	require.NotEmpty(p.t, endings)
	return endings[len(endings)-1]
}

// requireCause waits for the container's end, and checks that the log, the termination message and the history tell one story.
func (p *pod) requireCause(c *container.Container, want model.Cause, quote string) model.Ending {
	p.t.Helper()
	c.Wait()
	ending := p.lastEnding()
	require.Equal(p.t, want, ending.Cause, ending.Message)
	require.Regexp(p.t, quote, ending.Quote)
	require.Contains(p.t, ending.Message, model.QuoteSentence(ending.Quote))
	// The pod's status has the same story, with less of the quote.
	story, _, _ := strings.Cut(ending.Message, " It said: ")
	labels := " [program=" + ending.Program + strings.TrimSuffix(" cause="+string(want), " cause=") + "]"
	require.Regexp(p.t, "^"+regexp.QuoteMeta(story)+".*"+regexp.QuoteMeta(labels)+"$", p.message())
	require.Contains(p.t, c.Output(), ending.Message+"\n")
	return ending
}

// smallVolume is set-up that moves a directory onto a file system of that size, which only the container sees.
func smallVolume(t *testing.T, dir, size string) string {
	spare := container.Dir(t)
	return "mount -n -t tmpfs -o size=" + size + " none " + spare + "; cp -a " + dir + "/. " + spare + "; mount -n --bind " + spare + " " + dir + "\n"
}

func fill(dir string) string { return "cat /dev/zero >" + dir + "/filler 2>/dev/null || :\n" }
