#!/bin/sh
# Starts the server. PID 1 inherits orphans, which Node cannot reap and a waiting shell does.
[ $$ = 1 ] || exec node "$FUNC_SERVER_DIR/server.mjs"

node "$FUNC_SERVER_DIR/server.mjs" &
server=$!
trap 'signalled=1; kill -TERM $server' TERM
trap 'exit 0' INT
while :; do
    signalled=
    wait $server
    status=$?
    [ "$signalled" ] || exit $status
done
