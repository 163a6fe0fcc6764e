#!/usr/bin/bash
set -e
# The real management API starts Cassandra when the operator asks. The launcher returns at once, which leaves Cassandra an orphan.
cassandra -p /tmp/cassandra.pid
# The real script does not exec the API either.
/usr/bin/standin -name api -http 8080 -term-code 143
exec "$@"
