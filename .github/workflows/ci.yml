name: CI

on:
  push:
    branches: [main]
    tags: ["v*"]
  pull_request:

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  checks:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-node@v5
        with:
          node-version: 24
      - run: rustup update stable && rustup target add x86_64-pc-windows-msvc
      - run: .ci/run
      - uses: actions/upload-artifact@v4
        with:
          name: dist
          path: |
            dist
            binding.cjs
          if-no-files-found: error

  linux-binaries:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-node@v5
        with:
          node-version: 24
      - uses: actions/setup-python@v6
        with:
          python-version: "3.13"
      - run: pip install ziglang cargo-zigbuild
      - run: npm ci --ignore-scripts
      - run: rustup update stable
      - run: rustup target add aarch64-unknown-linux-gnu {x86_64,aarch64}-unknown-linux-musl
      - run: npm run build:platforms -- linux-{x64,arm64}-{gnu,musl}
      - uses: actions/upload-artifact@v4
        with:
          name: binaries-linux
          path: target/platforms/*.node
          if-no-files-found: error

  # The package test, on the very binaries that are published.
  linux-runtimes:
    name: ${{ matrix.image }} on ${{ matrix.runner }}
    needs: [checks, linux-binaries]
    runs-on: ${{ matrix.runner }}
    strategy:
      fail-fast: false
      matrix:
        runner: [ubuntu-24.04, ubuntu-24.04-arm]
        # Debian 10, "buster", has glibc 2.28.
        image: ["node:20-buster", "node:22", "node:24", "node:24-alpine"]
    steps:
      - uses: actions/checkout@v5
      - uses: actions/download-artifact@v5
        with:
          name: dist
      - uses: actions/download-artifact@v5
        with:
          name: binaries-linux
          path: target/platforms
      # Not a job container, since JavaScript actions do not run in Alpine on arm64.
      - run: |
          docker run --rm --volume "$PWD:/source" --workdir /source ${{ matrix.image }} sh -ec '
            npm ci --ignore-scripts
            npx tsx scripts/test-package.ts --binaries target/platforms
          '

  bun:
    needs: [checks, linux-binaries]
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-node@v5
        with:
          node-version: 24
      - uses: oven-sh/setup-bun@v2
      - uses: actions/download-artifact@v5
        with:
          name: dist
      - uses: actions/download-artifact@v5
        with:
          name: binaries-linux
          path: target/platforms
      - run: npm ci --ignore-scripts
      - run: npx tsx scripts/test-package.ts --binaries target/platforms "$(command -v bun)"

  other-systems:
    name: ${{ matrix.platform }}
    runs-on: ${{ matrix.runner }}
    strategy:
      fail-fast: false
      matrix:
        include:
          - { platform: darwin-x64, runner: macos-15-intel }
          - { platform: darwin-arm64, runner: macos-15 }
          - { platform: win32-x64-msvc, runner: windows-2022 }
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-node@v5
        with:
          node-version: 24
      - run: rustup update stable --no-self-update
      - run: npm test
      - run: npm run test:package
      - uses: actions/upload-artifact@v4
        with:
          name: binaries-${{ matrix.platform }}
          path: pi-session-sqlite.${{ matrix.platform }}.node
          if-no-files-found: error

  publish:
    if: startsWith(github.ref, 'refs/tags/v')
    needs: [checks, linux-runtimes, bun, other-systems]
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-node@v5
        with:
          node-version: 24
      - uses: actions/download-artifact@v5
        with:
          name: dist
      - uses: actions/download-artifact@v5
        with:
          pattern: binaries-*
          path: binaries
          merge-multiple: true
      # An artifact does not keep a file's mode.
      - run: chmod +x dist/cli.js
      - run: test "$GITHUB_REF_NAME" = "v$(jq -r .version package.json)"
      - run: npm ci --ignore-scripts
      - run: npm run stage
      # The main package goes last, so that it never names a package that is not there. What an earlier
      # attempt published is skipped.
      - name: Publish
        env:
          NPM_TOKEN: ${{ secrets.NPM_TOKEN }}
        run: |
          registry=$(npm config get registry)
          npm config set "${registry#*:}:_authToken" "$NPM_TOKEN"
          for folder in ./npm/* .; do
            release=$(jq -r '.name + "@" + .version' "$folder/package.json")
            if [ -z "$(npm view "$release" version 2>/dev/null)" ]; then npm publish "$folder"; fi
          done
