package machine

import (
	"slices"
	"strings"
	"syscall"

	"github.com/stretchr/testify/require"

	"github.com/candor-init/candor/internal/config"
)

// rearrange plays the steps that only a front end takes:
//
//	add NAME [main] [auxiliary] [before=NAME]
//	remove NAME...
//	stop-for NAME, which requests a stop for that program's last failure
func (p *player) rearrange(verb string, args []string) {
	switch verb {
	case "remove":
		p.step(RemovePrograms{Names: args})
	case "stop-for":
		p.step(Signal{Signal: syscall.SIGTERM, Failure: p.machine.byName[args[0]].lastEnding})
	default:
		cfg, err := config.FromArguments([]string{"--", args[0]}, nil)
		require.NoError(p.t, err)
		cfg.Programs[0].Main, cfg.Programs[0].Traits.Auxiliary = slices.Contains(args, "main"), slices.Contains(args, "auxiliary")
		_, before, _ := strings.Cut(args[len(args)-1], "before=")
		p.step(AddPrograms{Programs: cfg.Programs, Before: before})
	}
}
