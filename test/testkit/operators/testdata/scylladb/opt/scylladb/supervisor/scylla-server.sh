#!/usr/bin/bash
if [ -n "$FAIL_FIRST_START" ] && mkdir /var/lib/scylla/failed-once 2>/dev/null; then
	echo "ERROR init - Startup failed: No space left on device" >&2
	exit 1
fi
# Port 10000 is ScyllaDB's own API. In a real pod, another container answers on 8080 for as long as that does.
exec /usr/bin/standin -name scylla -http 10000 -http 8080
