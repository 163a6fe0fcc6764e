package record

import (
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/candor-init/candor/exitcode"
	"github.com/candor-init/candor/internal/database"
	"github.com/candor-init/candor/internal/model"
)

func TestTheEvidenceHasTheCauseAndTheVolume(t *testing.T) {
	ending := exitcode.Policy{}.Decide(exitcode.Facts{Program: "pg 15. x", Status: exitcode.Status{Code: 1}, Uptime: 2300 * time.Millisecond, SurvivedCrashes: 1})
	diagnosis := Diagnosis{Cause: model.DiskFull, Quote: database.Quote{Redacted: "a row", Known: "a row"}, Volume: &model.Volume{Dir: "/data", Size: 10 << 30}}
	assert.Equal(t, "pg 15. x exited with code 1 after 2.3s: the disk is full (/data, 0 B free of 10.0 GiB). It had survived 1 crash.", diagnosis.Evidence(ending))

	diagnosis.Volume = &model.Volume{Dir: "/data", Size: 10 << 30, Free: 9 << 30, NoInodes: true}
	assert.Contains(t, diagnosis.Evidence(ending), "the disk is full (/data, 9.0 GiB free of 10.0 GiB, but no inode)")
}

func TestARefusedBindIsNotBlamedOnTheDataDirectory(t *testing.T) {
	ending := exitcode.Policy{}.Decide(exitcode.Facts{Program: "db", Status: exitcode.Status{Code: 1}})
	for line, aboutTheDirectory := range map[string]bool{
		"Could not create server TCP listening socket *:80: bind: Permission denied": false,
		`ERROR: could not bind IPv4 address "127.0.0.1": Permission denied`:          false,
		"Can't start server: Bind on TCP/IP port. Got error: 13: Permission denied":  false,
		`FATAL: could not open file "/srv/bind/PG_VERSION": Permission denied`:       true,
	} {
		found := database.GenericRules.FindCause([]database.LogLine{{Text: line}}, database.Failure{})
		assert.Equal(t, model.Permission, found.Cause, line)
		evidence := Diagnosis{Cause: found.Cause, Advice: found.Advice, Volume: &model.Volume{Owner: 7}}.Evidence(ending)
		if aboutTheDirectory {
			assert.Contains(t, evidence, "belongs to uid 7")
		} else {
			assert.NotContains(t, evidence, "belongs to")
			assert.Contains(t, found.Advice, "NET_BIND_SERVICE")
		}
	}
}

func TestTheEvidenceCallsItACrashOnce(t *testing.T) {
	evidence := func(status exitcode.Status) string {
		return Diagnosis{Cause: model.Crash}.Evidence(exitcode.Policy{}.Decide(exitcode.Facts{Program: "db", Status: status}))
	}
	assert.Equal(t, "db was killed by SIGSEGV (core dumped) after 0ms. SIGSEGV points to a crash.", evidence(exitcode.Status{Signal: syscall.SIGSEGV, CoreDumped: true}))
	assert.Equal(t, "db exited with code 2 after 0ms: it crashed.", evidence(exitcode.Status{Code: 2}))
}
