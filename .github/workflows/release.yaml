name: Release
on:
  push: {tags: ["v*"]}
permissions: {contents: read}

jobs:
  archive:
    strategy:
      matrix:
        runner: [ubuntu-22.04, ubuntu-22.04-arm, macos-15-intel, macos-15]
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v4
      - name: Build the archive, and run it outside the checkout
        run: |
          archive=$(scripts/dist)
          cp -R examples/database "$RUNNER_TEMP" && cd "$RUNNER_TEMP"
          tar --strip-components=1 -xf "$archive"
          test "$(bin/flatplane --version)" = "flatplane ${GITHUB_REF_NAME#v}"
          bin/flatplane test database
      - uses: actions/upload-artifact@v4
        with: {name: "${{ matrix.runner }}", path: dist/*.tar.gz, if-no-files-found: error}

  publish:
    needs: archive
    runs-on: ubuntu-24.04
    permissions: {contents: write}
    steps:
      - uses: actions/checkout@v4
      - uses: actions/download-artifact@v4
        with: {path: dist, merge-multiple: true}
      - name: Draft the release, with the chart and checksums
        env: {GH_TOKEN: "${{ github.token }}"}
        run: |
          helm package charts/flatplane --destination dist
          (cd dist && sha256sum -- *.tar.gz *.tgz > SHA256SUMS)
          gh release create "$GITHUB_REF_NAME" --draft --generate-notes dist/*
