package supervisord

import (
	"fmt"
	"os"
	"syscall"

	"github.com/candor-init/candor/cmd/candor/internal/dropin/supervisord/conf"
	"github.com/candor-init/candor/internal/config"
)

// raiseFileLimit raises the limit on open files, for candor and so its children, to minimum: the minfds of [supervisord].
func raiseFileLimit(minimum uint64) error {
	const defaultMinFDs = 1024
	if minimum <= defaultMinFDs {
		return nil // Do not call Setrlimit: without that call, Go gives children the limit that candor inherited.
	}
	// Go's runtime raises the soft limit as it starts, and hides the original. syscall.Exec restores
	// the original before it calls execve, so an Exec that is sure to fail lets Getrlimit read it.
	_ = syscall.Exec("", nil, nil)
	var limit syscall.Rlimit
	err := syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit)
	if err == nil {
		err = syscall.Setrlimit(syscall.RLIMIT_NOFILE, &syscall.Rlimit{Cur: max(limit.Cur, minimum), Max: max(limit.Max, minimum)})
	}
	if err != nil {
		return fmt.Errorf("cannot raise the limit on open files from %d to minfds, %d (%w); "+
			"raise the container's limit, or lower minfds", limit.Max, minimum, err)
	}
	return nil
}

// switchUser changes candor's own user and groups permanently, as user= in [supervisord] asks.
func switchUser(user *conf.User) error {
	if user == nil || user.UID == os.Geteuid() {
		return nil
	}
	found, err := config.LookUpUser(user.Name)
	if err == nil {
		var groups []int
		for _, gid := range appendGIDIfMissing(found.Groups, found.GID) {
			groups = append(groups, int(gid))
		}
		err = syscall.Setgroups(groups)
	}
	if err == nil {
		err = syscall.Setgid(user.GID)
	}
	if err == nil {
		err = syscall.Setuid(user.UID)
	}
	if err != nil {
		return fmt.Errorf("cannot become the user of [supervisord], %s (%w); that needs CAP_SETUID and CAP_SETGID", user.Name, err)
	}
	return nil
}
