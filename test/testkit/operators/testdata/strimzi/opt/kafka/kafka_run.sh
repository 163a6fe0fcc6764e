#!/usr/bin/bash
exec /usr/bin/tini -w -e 143 -- /usr/bin/standin -name kafka -http 8080 -term-code 143
