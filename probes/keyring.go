package probes

import (
	"context"
	"path/filepath"
	"strings"
)

// MariaDB counts every connection that does not log in as aborted, and logs a warning.
// So its check logs in where it can, although the greeting has already told it enough.

const (
	// CheckUser is an account with no password, which exists only if the user has made it.
	CheckUser = "candor_check"
	// LockedUser owns MariaDB's own views. It is counted when it is turned away, but no warning is logged.
	LockedUser = "mariadb.sys"
)

// Account is a user and a password, which may be empty.
type Account struct{ User, Password string }

// source is where an account comes from, in the order in which they are tried.
type source uint8

const (
	healthcheckFile source = iota
	rootWithPassword
	rootWithout // which MariaDB may also let in by the user at the other end of its Unix socket
	checkUser
	lockedUser
	noSource
)

// Keyring is the accounts that one check has yet to try on a MariaDB. It goes through them once, since
// a server may lock an account after a few wrong passwords. It is for one goroutine at a time.
type Keyring struct {
	// Own is the program whose server is checked. It is nil if that may be any server, which gets no account of the image's.
	Own     *ProgramKeyring
	DataDir string

	source source
	// account is kept for as long as it works, since a server keeps a password when the file that it came from changes.
	account Account
	refused bool
}

// Account returns the one to try. It has no User if none is left.
func (k *Keyring) Account(onThisMachine, atUnixSocket bool) Account {
	if (k.Own == nil || !onThisMachine) && k.source < checkUser {
		k.source, k.account = checkUser, Account{}
	}
	for k.account.User == "" && k.source < noSource {
		if k.account = k.find(atUnixSocket); k.account.User == "" {
			k.source++
		}
	}
	return k.account
}

func (k *Keyring) find(atUnixSocket bool) Account {
	switch k.source {
	case healthcheckFile:
		return parseClientFile(k.Own.read(filepath.Join(k.DataDir, ".my-healthcheck.cnf")))
	case rootWithPassword:
		if password := k.Own.variable("MARIADB_ROOT_PASSWORD", "MYSQL_ROOT_PASSWORD"); password != "" {
			return Account{"root", password}
		}
	case rootWithout:
		return Account{User: "root"}
	case checkUser:
		return Account{User: CheckUser}
	case lockedUser:
		if atUnixSocket { // it exists only for localhost
			return Account{User: LockedUser}
		}
	}
	return Account{}
}

// parseClientFile reads the file as the official image writes it, with no quotes or escapes.
func parseClientFile(text string) (account Account) {
	for line := range strings.Lines(text) {
		switch name, value, _ := strings.Cut(strings.TrimSpace(line), "="); {
		case strings.Contains(value, "\x00"): // which would end a name early in a packet
		case name == "user":
			account.User = value
		case name == "password":
			account.Password = value
		}
	}
	return account
}

// Refuse drops the account that was last returned.
func (k *Keyring) Refuse() {
	k.source, k.account, k.refused = min(k.source+1, noSource), Account{}, true
}

// Refused reports whether an account has been dropped.
func (k *Keyring) Refused() bool { return k.refused }

// Spent reports whether the server has let in none of them, so that each further check is an aborted connection.
func (k *Keyring) Spent() bool { return k.source >= lockedUser }

// Reset starts again, for another server or another way to it.
func (k *Keyring) Reset() { *k = Keyring{Own: k.Own, DataDir: k.DataDir} }

type keyringKey struct{}

// WithKeyring carries a keyring through the public probes package without making it part of that API.
func WithKeyring(ctx context.Context, k *Keyring) context.Context {
	return context.WithValue(ctx, keyringKey{}, k)
}

// KeyringOf returns the keyring of an attempt, or nil.
func KeyringOf(ctx context.Context) *Keyring {
	k, _ := ctx.Value(keyringKey{}).(*Keyring)
	return k
}
