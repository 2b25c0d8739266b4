# shellcheck shell=sh
# Sourced by the scripts that package Flatplane, after toolchain.sh.

# Sets FLATPLANE_BINARY to a release build, unless it names a build already.
need_binary() {
    [ -z "${FLATPLANE_BINARY:-}" ] || return 0
    need_rust
    cargo build --locked --release --package flatplane
    FLATPLANE_BINARY=$(cd "${CARGO_TARGET_DIR:-target}/release" && pwd)/flatplane
}

# install_flatplane PREFIX: the binary, and KCL's pinned library where the binary looks for it.
install_flatplane() {
    need_binary
    library=$(FLATPLANE_KCL_LIBRARY='' "$FLATPLANE_BINARY" internal kcl-library)
    mkdir -p "$1/bin" "$1/lib/flatplane" "$1/share/doc/flatplane"
    install -m 755 "$FLATPLANE_BINARY" "$1/bin/flatplane"
    install -m 644 "$library" "$1/lib/flatplane/"
    install -m 644 LICENSE NOTICE README.md "$1/share/doc/flatplane/"
}
