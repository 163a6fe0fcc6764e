#!/usr/bin/bash
# operator_run.sh PORT stands for the start scripts of the user and topic operators.
exec /usr/bin/tini -w -e 143 -- /usr/bin/standin -name operator -http "$1" -term-code 143
