package cause

import (
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/candor-init/candor/exitcode"
)

func TestAMessageTellsTheWholeStory(t *testing.T) {
	ending := exitcode.Policy{}.Decide(exitcode.Facts{Program: "postgres", Status: exitcode.Status{Code: 1}, Uptime: 2300 * time.Millisecond})
	account := Account{
		Cause: DiskFull, Quote: "FATAL: No space left on device", Volume: &Volume{Dir: "/data", Size: 10 << 30}, Failures: 4, Span: 330 * time.Second,
	}
	assert.Equal(t, "candor: failed: postgres exited with code 1 after 2.3s: the disk is full (/data, 0 B free of 10.0 GiB). "+
		"It said: FATAL: No space left on device. 4th failure in 6m. Exit code 1.", account.Retell(ending))

	account.Volume = &Volume{Dir: "/data", Size: 10 << 30, Free: 9 << 30, NoInodes: true}
	assert.Contains(t, account.Retell(ending), "the disk is full (/data, 9.0 GiB free of 10.0 GiB, but no inode)")
}

func TestARefusedBindIsNotBlamedOnTheDataDirectory(t *testing.T) {
	ending := exitcode.Policy{}.Decide(exitcode.Facts{Program: "db", Status: exitcode.Status{Code: 1}})
	for quote, aboutTheDirectory := range map[string]bool{
		"Could not create server TCP listening socket *:80: bind: Permission denied": false,
		`LOG: could not bind IPv4 address "127.0.0.1": Permission denied`:            false,
		"Can't start server: Bind on TCP/IP port. Got error: 13: Permission denied":  false,
		`FATAL: could not open file "/srv/bind/PG_VERSION": Permission denied`:       true,
	} {
		message := Account{Cause: Permission, Quote: quote, Volume: &Volume{Owner: 7}}.Retell(ending)
		assert.Equal(t, aboutTheDirectory, strings.Contains(message, "belongs to uid 7"), message)
	}
}

func TestANestedCandorsMessageIsCountedOnce(t *testing.T) {
	const inner, counted = "candor: failed: db exited. Exit code 1.", "candor: failed: db exited. 3rd failure in 6m. Exit code 1."
	account := Account{Failures: 3, Span: 330 * time.Second}
	assert.Equal(t, counted, account.Recount(inner))
	assert.Equal(t, counted, account.Recount(counted))
	assert.Contains(t, account.Recount("candor: failed: db exited. It said: Temporary failure in name resolution. Exit code 1."), "3rd failure in 6m")
	assert.Equal(t, inner, Account{Failures: 1}.Recount(inner))
	assert.Len(t, account.Recount(strings.Repeat("x", maxMessage)+" Exit code 1."), maxMessage)
}

func TestAMessageSaysIfACoreWasDumped(t *testing.T) {
	ending := exitcode.Policy{}.Decide(exitcode.Facts{Program: "db", Status: exitcode.Status{Signal: syscall.SIGSEGV, CoreDumped: true}})
	assert.Contains(t, Account{Cause: Crash}.Retell(ending), "SIGSEGV (core dumped)")
}

func TestTheLongestMessageKeepsItsReasonQuoteAndCode(t *testing.T) {
	long := strings.Repeat("long ", 400)
	ending := exitcode.Policy{}.Decide(exitcode.Facts{Program: "db", Cause: exitcode.Unhealthy, Detail: long})
	account := Account{
		Cause: Permission, Quote: Secrets{}.Quote(long), Volume: &Volume{Dir: long, Size: 1 << 40}, User: new(uint32(1 << 31)),
		RefusedStop: true, StopTook: time.Hour, FailingCheck: long, Failures: 101, Span: time.Hour,
	}
	message := account.Retell(ending)
	assert.LessOrEqual(t, len(message), maxMessage)
	assert.Regexp(t, `^candor: unhealthy: .* 101st failure in 1h1m\. Exit code 69\.$`, message)
	assert.Contains(t, message, Said(account.Quote))
}
