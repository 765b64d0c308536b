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
  lint:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-node@v5
        with:
          node-version: 24
      - run: rustup update stable
      - run: npm run build
      - run: npm run lint

  build:
    name: ${{ matrix.platform }}
    runs-on: ${{ matrix.runner }}
    strategy:
      fail-fast: false
      matrix:
        include:
          # A binary needs the glibc it was built with or a later one, hence the older Ubuntu.
          - { platform: linux-x64-gnu, runner: ubuntu-22.04 }
          - { platform: linux-arm64-gnu, runner: ubuntu-22.04-arm }
          - { platform: linux-x64-musl, runner: ubuntu-24.04, alpine: true }
          - { platform: linux-arm64-musl, runner: ubuntu-24.04-arm, alpine: true }
          - { platform: darwin-x64, runner: macos-15-intel }
          - { platform: darwin-arm64, runner: macos-15 }
          - { platform: win32-x64-msvc, runner: windows-2022 }
    steps:
      - uses: actions/checkout@v5
      - if: ${{ !matrix.alpine }}
        uses: actions/setup-node@v5
        with:
          node-version: 24
      - if: ${{ !matrix.alpine }}
        name: Build and test
        run: |
          rustup update stable --no-self-update
          npm run build
          npm test
          npm run test:package
      # Not a job container, since JavaScript actions do not run in Alpine on arm64.
      - if: ${{ matrix.alpine }}
        name: Build and test in Alpine
        run: |
          docker run --rm --volume "$PWD:/source" --workdir /source node:24-alpine sh -ec '
            apk add --no-cache build-base rustup
            rustup-init -y --profile minimal
            . ~/.cargo/env
            npm run build
            npm test
            npm run test:package
          '
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.platform }}
          path: pi-session-sqlite.${{ matrix.platform }}.node
          if-no-files-found: error

  runtimes:
    needs: build
    runs-on: ubuntu-24.04
    strategy:
      fail-fast: false
      matrix:
        node: [20, 22]
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-node@v5
        with:
          node-version: ${{ matrix.node }}
      - uses: oven-sh/setup-bun@v2
      - uses: actions/download-artifact@v5
        with:
          name: linux-x64-gnu
      - run: npm ci --ignore-scripts
      - run: npx tsc -p tsconfig.build.json
      - run: npx tsx scripts/test-package.ts "$(command -v bun)"

  publish:
    if: startsWith(github.ref, 'refs/tags/v')
    needs: [lint, build, runtimes]
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-node@v5
        with:
          node-version: 24
      - uses: actions/download-artifact@v5
        with:
          path: binaries
          merge-multiple: true
      - run: npm ci --ignore-scripts
      - run: npx tsc -p tsconfig.build.json
      - run: node scripts/stage-release.js binaries "$GITHUB_REF_NAME"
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
