# shellcheck shell=sh
# Sourced by the other scripts: installs what a build needs, where the machine lacks it.

RUST_VERSION=$(sed -n 's/^rust-version = "\(.*\)"$/\1/p' Cargo.toml)

have() {
    command -v "$1" >/dev/null 2>&1
}

# install_packages WHAT APT_NAMES DNF_NAMES
# shellcheck disable=SC2086 # The names are lists.
install_packages() {
    echo "Installing $1." >&2
    sudo=sudo
    [ "$(id -u)" != 0 ] || sudo=
    if have apt-get && have "${sudo:-sh}"; then
        $sudo apt-get update -q && $sudo env DEBIAN_FRONTEND=noninteractive apt-get install -qy $2
    elif have dnf && have "${sudo:-sh}"; then
        $sudo dnf install -qy $3
    else
        echo "error: cannot install $1 on this system; install it and run this again" >&2
        exit 1
    fi
}

rust_is_new_enough() {
    have cargo && found=$(rustc --version 2>/dev/null | cut -d' ' -f2) && [ -n "$found" ] &&
        [ "$(printf '%s\n' "$RUST_VERSION" "$found" | sort -V | head -n 1)" = "$RUST_VERSION" ]
}

need_rust() {
    have cc || install_packages "a C compiler" "gcc libc6-dev" gcc
    rust_is_new_enough && return
    PATH=${CARGO_HOME:-$HOME/.cargo}/bin:$PATH
    rust_is_new_enough && return
    echo "Installing Rust $RUST_VERSION with rustup. Your shell's profile and default toolchain stay as they are." >&2
    if have rustup; then
        rustup toolchain install "$RUST_VERSION" --profile minimal
    else
        have curl || install_packages curl "curl ca-certificates" curl
        installer=$(curl --proto '=https' --tlsv1.2 -fsS https://sh.rustup.rs)
        echo "$installer" | sh -s -- -y --no-modify-path --profile minimal --default-toolchain "$RUST_VERSION"
    fi
    export RUSTUP_TOOLCHAIN="$RUST_VERSION"
}

# The tests run a function written with the Python SDK, in a virtual environment of their own.
need_python() {
    python3 -c 'import ensurepip, venv' 2>/dev/null || install_packages Python "python3 python3-venv" python3
}

# The tests pull from a real registry, the CNCF's Distribution. Outside Debian its program is called `registry`.
need_registry() {
    unpacked=${XDG_CACHE_HOME:-$HOME/.cache}/flatplane-test-registry
    PATH=$PATH:$unpacked/usr/bin
    if have docker-registry || have registry; then return; fi
    # Unpacking Debian's package needs no root, and does not start a service as installing it would.
    (have apt-get && mkdir -p "$unpacked" && cd "$unpacked" && rm -f ./*.deb &&
        apt-get download -q docker-registry && dpkg-deb -x ./*.deb .) ||
        install_packages "a container registry" docker-registry docker-distribution
}

# The tests deliver messages from a real NATS server.
need_nats() {
    unpacked=${XDG_CACHE_HOME:-$HOME/.cache}/flatplane-test-tools/nats
    PATH=$PATH:$unpacked/usr/sbin
    if have nats-server; then return; fi
    (have apt-get && mkdir -p "$unpacked" && cd "$unpacked" && rm -f ./*.deb &&
        apt-get download -q nats-server && dpkg-deb -x ./*.deb .) ||
        install_packages "a NATS server" nats-server nats-server
}

# And from a real Kafka broker, which is a folder of jars.
need_kafka() {
    kafka=${XDG_CACHE_HOME:-$HOME/.cache}/flatplane-test-tools/kafka
    have java || install_packages Java default-jre-headless java-latest-openjdk-headless
    if cmp -s tests/kafka/pom.xml "$kafka/pom.xml"; then return; fi
    have mvn || install_packages Maven maven maven
    echo "Installing Kafka in $kafka." >&2
    rm -rf "$kafka"
    mvn --batch-mode --quiet --strict-checksums --file tests/kafka/pom.xml -DoutputDirectory="$kafka" \
        org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy-dependencies >&2
    cp tests/kafka/pom.xml "$kafka"
}

# from_conda_forge NAME PACKAGE...: installs the packages once, in a folder of their own, and puts them first on PATH.
from_conda_forge() {
    prefix=${XDG_CACHE_HOME:-$HOME/.cache}/flatplane-test-tools/$1
    shift
    PATH=$prefix/bin:$PATH
    [ "$(cat "$prefix/installed" 2>/dev/null)" != "$*" ] || return 0
    echo "Installing $* in $prefix." >&2
    if ! micromamba=$(command -v micromamba); then
        # Flatplane knows where to get one. This is the build that the tests use.
        need_rust
        cargo test --locked --workspace --no-run
        micromamba=$("${CARGO_TARGET_DIR:-target}/debug/flatplane" internal micromamba)
    fi
    rm -rf "$prefix"
    "$micromamba" create --yes --quiet --prefix "$prefix" --root-prefix "${prefix%/*}/micromamba" \
        --channel "${FLATPLANE_CONDA_CHANNEL:-conda-forge}" "$@" >&2
    echo "$*" >"$prefix/installed"
}

# The tests' provider is written in Go.
need_go() {
    wanted=$(sed -n 's/^go //p' tests/provider/go.mod)
    found=$(go env GOVERSION 2>/dev/null) || found=go0
    [ "$(printf '%s\n' "$wanted" "${found#go}" | sort -V | head -n 1)" = "$wanted" ] ||
        from_conda_forge go "go-nocgo=${wanted%.*}"
}

# The Node.js runtime is tested on the real thing. ESLint needs 20.19.
need_node() {
    found=$(node --version 2>/dev/null) && have npm || found=v0
    [ "$(printf '%s\n' 20.19 "${found#v}" | sort -V | head -n 1)" = 20.19 ] || from_conda_forge node nodejs=22
}
