package probes

import (
	"context"
	"path/filepath"
	"strings"
)

// MariaDB counts every connection that does not log in as aborted, and logs a warning. So a health check of MariaDB logs in where it can,
// although the server's first packet has already shown that it is serving.

const (
	// checkUser is an account with no password, which exists only if the database's administrator has created it for candor.
	checkUser = "candor_check"
	// lockedUser is the locked account that owns MariaDB's own views. A login with it counts as aborted, but logs no warning.
	lockedUser = "mariadb.sys"
)

type account struct{ user, password string }

// accountSource is where an account comes from. The sources are tried in this order.
type accountSource uint8

const (
	fromHealthcheckFile accountSource = iota
	rootWithPassword
	rootWithoutPassword // works if root has no password, or through the unix_socket plugin if candor runs as root
	asCheckUser
	asLockedUser
	noSourceLeft
)

// Keyring is the accounts that one check has yet to try on a MariaDB. It goes through them only once, since
// a server may lock an account after a few wrong passwords. It is for one goroutine at a time.
//
// This type is for candor's own use, and may change in any release.
type Keyring struct {
	// Server is the arguments and environment with which candor started the checked server. It is nil if candor did not start that server.
	// Then no password is sent, and only checkUser and lockedUser are tried.
	Server *Launch
	// DataDir is the server's data directory, where the official image keeps the password of its healthcheck account.
	DataDir string

	source accountSource
	// account is the user and password that were read from source. They are kept while they work, since the server keeps its old password
	// even if the file that held it changes.
	account    account
	refusedAny bool
}

// Run is [Check.Run] with a login from the keyring, if the server is a MariaDB.
func (k *Keyring) Run(ctx context.Context, c Check) Result {
	return attempt{Check: c, keyring: k}.run(ctx)
}

// Refused reports whether the server has refused any account.
func (k *Keyring) Refused() bool { return k.refusedAny }

// Exhausted reports whether no account is left that could log in, so that each further attempt is an aborted connection.
func (k *Keyring) Exhausted() bool { return k.source >= asLockedUser }

// Reset starts again at the first account, for a new server or another address of the same one.
func (k *Keyring) Reset() { *k = Keyring{Server: k.Server, DataDir: k.DataDir} }

// current returns the account to try, or the zero account if none is left. No password goes to a server on another machine.
func (k *Keyring) current(onThisMachine, atUnixSocket bool) account {
	if (k.Server == nil || !onThisMachine) && k.source < asCheckUser {
		k.source, k.account = asCheckUser, account{}
	}
	for k.account.user == "" && k.source < noSourceLeft {
		if k.account = k.readSource(atUnixSocket); k.account.user == "" {
			k.source++
		}
	}
	return k.account
}

// dropCurrent moves on from an account that the server has refused.
func (k *Keyring) dropCurrent() {
	k.source, k.account, k.refusedAny = min(k.source+1, noSourceLeft), account{}, true
}

// readSource returns the account of the present source, or the zero account if that source has none.
func (k *Keyring) readSource(atUnixSocket bool) account {
	switch k.source {
	case fromHealthcheckFile:
		return parseOptionFile(k.Server.readFile(filepath.Join(k.DataDir, ".my-healthcheck.cnf")))
	case rootWithPassword:
		if password := k.Server.firstVariable("MARIADB_ROOT_PASSWORD", "MYSQL_ROOT_PASSWORD"); password != "" {
			return account{"root", password}
		}
	case rootWithoutPassword:
		return account{user: "root"}
	case asCheckUser:
		return account{user: checkUser}
	case asLockedUser:
		if atUnixSocket { // The account exists only for localhost.
			return account{user: lockedUser}
		}
	}
	return account{}
}

// parseOptionFile parses a MariaDB option file as the official image writes it, with no quotes or escapes.
func parseOptionFile(text string) (found account) {
	for line := range strings.Lines(text) {
		switch name, value, _ := strings.Cut(strings.TrimSpace(line), "="); {
		case strings.Contains(value, "\x00"): // A NUL would end the user name early in the login packet.
		case name == "user":
			found.user = value
		case name == "password":
			found.password = value
		}
	}
	return found
}
