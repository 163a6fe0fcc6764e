#!/bin/bash
# Boots Postgres in the stages that container images go through. The arguments are the server's
# command line. It waits at the stage $PAUSE_AT for the file $GATE, and fails at the stage $FAIL_AT.
# $TEMPORARY_HOST is where the temporary server listens, and $FINALLY replaces the exec of the real one.
set -eu

stage() {
	echo "stage $1"
	if [ "$1" = "${PAUSE_AT-}" ]; then
		sh -c 'echo paused; until [ -e "$GATE" ]; do sleep .05; done'
	fi
	[ "$1" != "${FAIL_AT-}" ] || exit 3
}

if [ "$EUID" = 0 ]; then
	stage root
	mkdir -p -m 700 "$PGDATA"
	chown -R postgres: "$PGDATA"
	exec gosu postgres "$0" "$@"
fi

stage unprivileged
if [ ! -e "$PGDATA/PG_VERSION" ]; then
	initdb --no-sync --auth=trust --wal-segsize=1 --locale=C >/dev/null
	stage initialised
	pg_ctl start --wait --options="-k $PGHOST -c fsync=off -c listen_addresses='${TEMPORARY_HOST-}' -p $PGPORT"
	stage temporary-server
	psql -Xc 'create table first as select 1 as n'
	stage half-seeded
	psql -Xc 'create table seeded as select n + 41 from first'
	pg_ctl stop --wait --mode=fast
	stage set-up
fi
eval "${FINALLY:-exec \"\$@\"}"
