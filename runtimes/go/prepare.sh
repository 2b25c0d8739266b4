#!/bin/sh
# Copies the source to the install volume, and builds two programs there: the server, and the handler's worker.
set -eu

fail() {
    echo "error: $1" >&2
    exit 1
}

ours=$(cd "$FUNC_SERVER_DIR" && pwd -P)
source=$(cd "$FUNC_SOURCE_DIR" && pwd -P)
cd "$KUBELESS_INSTALL_VOLUME"
[ "$source" != "$(pwd -P)" ] || fail "FUNC_SOURCE_DIR and KUBELESS_INSTALL_VOLUME are one folder"
case $FUNC_HANDLER in
"" | *[[:space:]]* | *[!_[:alnum:]]* | [_[:lower:][:digit:]]*)
    fail "the handler '$FUNC_HANDLER' is not the name of an exported Go function" ;;
esac

rm -rf go.mod go.sum _flatplane
# A ConfigMap's entries are links into folders whose names begin with two dots.
for entry in "$source"/* "$source"/.[!.]*; do
    [ -e "$entry" ] || continue
    rm -rf "./${entry##*/}"
    cp -RH "$entry" .
    chmod -R u+w "./${entry##*/}"
done

# The stock image's GOPATH is on the read-only root.
[ -w "${GOPATH:-}" ] || unset GOPATH
export CGO_ENABLED="${CGO_ENABLED:-0}" GOWORK=off

# Our files become the module that handlers import.
kubeless=github.com/kubeless/kubeless
module=_flatplane/kubeless
mkdir -p $module/pkg/functions $module/wire $module/worker $module/server _flatplane/main
cp "$ours/functions.go" $module/pkg/functions
cp "$ours/wire.go" $module/wire
cp "$ours/worker.go" $module/worker
cp "$ours/server.go" "$ours/pool.go" "$ours/metrics.go" $module/server
# From 1.21 on, this line would raise the version of the handler's own module.
printf 'module %s\n\ngo 1.20\n' $kubeless >$module/go.mod

if ! grep -qs '[^[:space:]]' go.mod; then
    rm -f go.mod
    go mod init kubeless 2>/dev/null
fi
# Under Kubeless a function's own packages were below "kubeless", whatever its go.mod said.
if grep -rqE --include='*.go' '^(import)?[[:space:]]*([[:alnum:]_.]+ )?"kubeless/' .; then
    go mod edit -module=kubeless
fi
go mod edit -require=$kubeless@v1.0.8 -replace=$kubeless=./$module

cat >_flatplane/main/main.go <<END
package main

import (
	"$kubeless/worker"

	handler "$(go list -mod=mod -m)"
)

func main() { worker.Serve(handler.$FUNC_HANDLER) }
END

go build -mod=mod -buildvcs=false -ldflags='-s -w' -o _flatplane/worker ./_flatplane/main ||
    fail "the handler did not compile"
go build -C $module -mod=mod -buildvcs=false -ldflags='-s -w' -o ../server ./server
