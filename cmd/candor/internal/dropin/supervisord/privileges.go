package supervisord

import (
	"fmt"
	"os"
	"syscall"

	"github.com/candor-init/candor/cmd/candor/internal/dropin/supervisord/conf"
	"github.com/candor-init/candor/internal/config"
)

// raiseFileLimit gives candor, and so its children, a soft limit of at least minfds.
func raiseFileLimit(minimum uint64) error {
	const usual = 1024
	if minimum <= usual {
		return nil // untouched, Go hands children the limit that candor was given
	}
	// Go raises the soft limit at start, and shows the original in one way only: an exec puts it back first.
	_ = syscall.Exec("", nil, nil)
	var limit syscall.Rlimit
	err := syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit)
	if err == nil {
		err = syscall.Setrlimit(syscall.RLIMIT_NOFILE, &syscall.Rlimit{Cur: max(limit.Cur, minimum), Max: max(limit.Max, minimum)})
	}
	if err != nil {
		return fmt.Errorf("cannot raise the limit on open files from %d to minfds, %d (%w); raise the container's limit, or lower minfds", limit.Max, minimum, err)
	}
	return nil
}

// become changes candor's own user for good.
func become(user *conf.User) error {
	if user == nil || user.UID == os.Geteuid() {
		return nil
	}
	found, err := config.LookUpUser(user.Name)
	if err == nil {
		var groups []int
		for _, gid := range withGroup(found.Groups, found.GID) {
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
