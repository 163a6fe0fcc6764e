# The ScyllaDB Operator replaces the image's ENTRYPOINT with a bash command line, and has no setting to change it.
# Every bash reads this file first, through BASH_ENV. In that one bash alone, it puts candor in front.
if [[ $$ == 1 && ${BASH_EXECUTION_STRING-} == *"scylla-operator sidecar"* ]]; then
	export CANDOR_READY=http://localhost:8080/healthz CANDOR_START_TIMEOUT=385s
	export CANDOR_LIVE=http://localhost:10000/system/uptime_ms CANDOR_CHECK_TIMEOUT=30s
	mapfile -d '' command </proc/1/cmdline
	exec /usr/bin/candor -- "${command[@]}"
fi
