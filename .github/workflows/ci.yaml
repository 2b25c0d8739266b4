name: CI
on:
  push: {branches: [main]}
  pull_request:
permissions: {contents: read}
concurrency: {group: "ci-${{ github.ref }}", cancel-in-progress: true}

jobs:
  linux:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    # The tests with real Pods make a node of Debian 12's packages, and need root.
    container:
      image: rust:1.95-bookworm
      options: --privileged --cgroupns=host --volume /tmp
    steps:
      - uses: actions/checkout@v4
      - run: .ci/run

  macos:
    runs-on: macos-15
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v4
      - run: . scripts/toolchain.sh && need_rust && cargo run --locked --package flatplane -- test examples/database
