#!/bin/bash
# Boots MariaDB as its images do: root has no password until a temporary server has been given one.
# The arguments are the server's command line. Halfway, it waits for the file $GATE.
set -eu

if [ ! -d "$DATA/mysql" ]; then
	mariadb-install-db "${@:2}" --skip-test-db --auth-root-authentication-method=normal --debug-no-sync >/dev/null
	"$@" --skip-networking &
	client=(mariadb --no-defaults --socket="$SOCKET" --user=root)
	until "${client[@]}" -e 'select 1' &>/dev/null; do sleep .1; done
	echo paused
	until [ -e "$GATE" ]; do sleep .05; done
	"${client[@]}" -e "set password = password('secret')"
	kill $!
	wait $!
fi
exec "$@"
