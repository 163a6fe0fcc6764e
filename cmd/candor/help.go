package main

import (
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/candor-init/candor/internal/config"
)

const helpIntro = `candor is a PID 1 for database containers. A crash or an OOM kill ends the
container, with an exit code and a message that say what happened.

Usage:
  candor [flags] -- COMMAND [ARG...]
  candor [flags] --config FILE
  candor SUBCOMMAND
  candor tini|dumb-init|supervisord|supervisorctl ...   (or install it under that name)

Examples:
  candor -- postgres
  candor --preset postgres --listen :9770 -- docker-entrypoint.sh postgres
  candor --restart on-failure --max-restarts 5 -- redis-server
  kubectl exec db-0 -- candor why
`

const helpOutro = `
Each flag --foo-bar is also the variable CANDOR_FOO_BAR and the YAML key foo-bar.
  D      a duration: 30s, or 30 for seconds
  SIGS   signals: TERM,INT (also SIGTERM, term or 15)
  LIST   exit codes, ranges, signal names and reasons: 1-5,SEGV,oom
  CHECK  tcp://HOST:PORT, http(s)://..., exec:COMMAND, file:PATH, notify, or postgres,
         mysql, redis, zookeeper, etcd, mongodb, cql, kafka, amqp, elasticsearch or
         clickhouse ://HOST:PORT; repeatable
`

func writeHelp(out io.Writer, root *cobra.Command) {
	fmt.Fprint(out, helpIntro, "\nSubcommands:\n")
	for _, cmd := range root.Commands() {
		if !cmd.Hidden {
			writeHelpEntry(out, cmd.Use, cmd.Short)
		}
	}
	for _, group := range config.Groups {
		fmt.Fprintf(out, "\n%s:\n", group.Title)
		for _, s := range group.Settings {
			help := s.HelpText()
			if s.Default != "" {
				help += " (default " + s.Default + ")"
			}
			writeHelpEntry(out, "--"+s.Name+" "+s.Arg, help)
		}
	}
	fmt.Fprint(out, helpOutro)
}

// writeHelpEntry prints a term and its wrapped explanation in two columns.
func writeHelpEntry(out io.Writer, term, text string) {
	const indent, width = 30, 100
	line := "  " + term
	if len(line) >= indent {
		fmt.Fprintln(out, line)
		line = ""
	}
	line = fmt.Sprintf("%-*s", indent, line)
	for word := range strings.FieldsSeq(text) {
		if len(line)+1+len(word) > width {
			fmt.Fprintln(out, line)
			line = strings.Repeat(" ", indent)
		}
		line += " " + word
	}
	fmt.Fprintln(out, line)
}
