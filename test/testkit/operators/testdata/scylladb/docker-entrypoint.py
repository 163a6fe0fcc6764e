#!/usr/bin/bash
# Like the real one, which is Python, it passes TERM on, and exits 0 after a failed set-up and whatever supervisord's status.
if [ -n "$FAIL_SETUP" ]; then
	echo "set-up failed"
	exit 0
fi
trap 'kill $!; wait; exit 0' TERM
/usr/bin/supervisord -c /etc/supervisord.conf &
wait
