# Written by `freezer ci`. Run that again to change this file; `freezer ci --check` fails when it is out of date.
# freezer-ci: {"install": ".", "platforms": ["linux-x86_64", "windows-x86_64"]}
name: release

on:
  push:
    branches: [main, master]
    tags: ["v*"]
  pull_request:
  workflow_dispatch:

permissions: {}

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

defaults:
  run:
    shell: bash

jobs:
  # One wheel, so that every job has the same freezer, and those that test need no checkout.
  freezer:
    runs-on: ubuntu-24.04
    timeout-minutes: 15
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - name: Make freezer's wheel
        env:
          SOURCE: "."
        run: |
          case "$SOURCE" in
            git+https://* | git+ssh://* | https://* | . | ./*) ;;
            *)
              echo "::error::Set the variable FREEZER_SOURCE to freezer's git URL, or use freezer ci --install."
              exit 2
              ;;
          esac
          python -m pip wheel --no-deps --wheel-dir "$RUNNER_TEMP/wheel" "$SOURCE"
      - uses: actions/upload-artifact@v6
        with:
          name: freezer
          path: ${{ runner.temp }}/wheel
          if-no-files-found: error

  build:
    name: build ${{ matrix.id }}
    needs: freezer
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 120
    permissions:
      contents: read
    strategy:
      fail-fast: false
      matrix:
        include:
          - id: "hello-linux-x86_64"
            runner: "ubuntu-24.04"
            python: "3.11"
            recipe: "./recipes/hello/recipe.toml"
            lock: "./recipes/hello/recipe.lock"
          - id: "hello-windows-x86_64"
            runner: "windows-2025"
            python: "3.11"
            recipe: "./recipes/hello/recipe.toml"
            lock: "./recipes/hello/recipe.lock"
          - id: "sentiment-linux-x86_64"
            runner: "ubuntu-24.04"
            python: "3.11"
            recipe: "./recipes/sentiment/recipe.toml"
            lock: "./recipes/sentiment/recipe.lock"
          - id: "sentiment-windows-x86_64"
            runner: "windows-2025"
            python: "3.11"
            recipe: "./recipes/sentiment/recipe.toml"
            lock: "./recipes/sentiment/recipe.lock"
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
          lfs: true
      - uses: actions/setup-python@v6
        with:
          python-version: ${{ matrix.python }}
      - uses: actions/download-artifact@v7
        with:
          name: freezer
          path: ${{ runner.temp }}/wheel
      - name: Install freezer
        working-directory: ${{ runner.temp }}
        run: python -m pip install wheel/*.whl
      - name: Find the layer cache
        id: layers
        env:
          LOCK: ${{ matrix.lock }}
        run: |
          inputs=$(cat "$LOCK" "$RUNNER_TEMP"/wheel/*.whl | sha256sum | cut -c 1-32)
          printf 'inputs=%s\nfolder=%s\n' "$inputs" "$(freezer cache dir)" >> "$GITHUB_OUTPUT"
      - uses: actions/cache@v5
        with:
          path: ${{ steps.layers.outputs.folder }}
          key: freezer-${{ matrix.id }}-${{ matrix.runner }}-${{ steps.layers.outputs.inputs }}
          restore-keys: freezer-${{ matrix.id }}-${{ matrix.runner }}-
      - name: Build
        env:
          RECIPE: ${{ matrix.recipe }}
        run: freezer build "$RECIPE" --locked --no-smoke --dist "$RUNNER_TEMP/dist"
      # An artifact loses executable bits, empty folders and hidden files; a tar inside it keeps them.
      - name: Pack the bundle
        working-directory: ${{ runner.temp }}
        run: tar -cf bundle.tar dist
      - uses: actions/upload-artifact@v6
        with:
          name: bundle-${{ matrix.id }}
          path: ${{ runner.temp }}/bundle.tar
          if-no-files-found: error
          compression-level: 1
          retention-days: 7

  # A second runner, with no checkout and no cache: the bundle has only what it ships.
  smoke:
    name: smoke ${{ matrix.id }}
    needs: build
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 120
    strategy:
      fail-fast: false
      matrix:
        include:
          - id: "hello-linux-x86_64"
            runner: "ubuntu-24.04"
            python: "3.11"
            recipe: "./recipes/hello/recipe.toml"
            lock: "./recipes/hello/recipe.lock"
          - id: "hello-windows-x86_64"
            runner: "windows-2025"
            python: "3.11"
            recipe: "./recipes/hello/recipe.toml"
            lock: "./recipes/hello/recipe.lock"
          - id: "sentiment-linux-x86_64"
            runner: "ubuntu-24.04"
            python: "3.11"
            recipe: "./recipes/sentiment/recipe.toml"
            lock: "./recipes/sentiment/recipe.lock"
          - id: "sentiment-windows-x86_64"
            runner: "windows-2025"
            python: "3.11"
            recipe: "./recipes/sentiment/recipe.toml"
            lock: "./recipes/sentiment/recipe.lock"
    steps:
      - uses: actions/setup-python@v6
        with:
          python-version: ${{ matrix.python }}
      - uses: actions/download-artifact@v7
        with:
          name: freezer
          path: ${{ runner.temp }}/wheel
      - name: Install freezer
        working-directory: ${{ runner.temp }}
        run: python -m pip install wheel/*.whl
      - uses: actions/download-artifact@v7
        with:
          name: bundle-${{ matrix.id }}
          path: ${{ runner.temp }}
      - name: Unpack the bundle
        working-directory: ${{ runner.temp }}
        run: tar -xf bundle.tar && rm bundle.tar
      - name: Allow the namespaces that isolate smoke runs
        if: runner.os == 'Linux' && runner.environment == 'github-hosted'
        run: sudo sysctl -e -w kernel.apparmor_restrict_unprivileged_userns=0
      - name: Smoke test
        working-directory: ${{ runner.temp }}
        run: |
          mkdir reports
          freezer smoke dist --junit reports/junit.xml --html reports/smoke.html --json > reports/smoke.json
      - name: Keep JUnit and the crash reports
        uses: actions/upload-artifact@v6
        if: ${{ !cancelled() }}
        with:
          name: reports-${{ matrix.id }}
          path: ${{ runner.temp }}/reports
      - name: Make the release
        working-directory: ${{ runner.temp }}
        run: freezer release dist --out release
      - uses: actions/upload-artifact@v6
        with:
          name: release-${{ matrix.id }}
          path: ${{ runner.temp }}/release
          if-no-files-found: error
          compression-level: 0
          retention-days: 7

  # It uses no cache, so it also shows that the cached layers were sound.
  rebuild:
    name: rebuild ${{ matrix.id }}
    needs: build
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 120
    permissions:
      contents: read
    strategy:
      fail-fast: false
      matrix:
        include:
          - id: "hello-linux-x86_64"
            runner: "ubuntu-24.04"
            python: "3.11"
            recipe: "./recipes/hello/recipe.toml"
            lock: "./recipes/hello/recipe.lock"
          - id: "hello-windows-x86_64"
            runner: "windows-2025"
            python: "3.11"
            recipe: "./recipes/hello/recipe.toml"
            lock: "./recipes/hello/recipe.lock"
          - id: "sentiment-linux-x86_64"
            runner: "ubuntu-24.04"
            python: "3.11"
            recipe: "./recipes/sentiment/recipe.toml"
            lock: "./recipes/sentiment/recipe.lock"
          - id: "sentiment-windows-x86_64"
            runner: "windows-2025"
            python: "3.11"
            recipe: "./recipes/sentiment/recipe.toml"
            lock: "./recipes/sentiment/recipe.lock"
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
          lfs: true
      - uses: actions/setup-python@v6
        with:
          python-version: ${{ matrix.python }}
      - uses: actions/download-artifact@v7
        with:
          name: freezer
          path: ${{ runner.temp }}/wheel
      - name: Install freezer
        working-directory: ${{ runner.temp }}
        run: python -m pip install wheel/*.whl
      - uses: actions/download-artifact@v7
        with:
          name: bundle-${{ matrix.id }}
          path: ${{ runner.temp }}
      - name: Unpack the bundle
        working-directory: ${{ runner.temp }}
        run: tar -xf bundle.tar && rm bundle.tar
      - name: Compare with a rebuild from nothing
        env:
          RECIPE: ${{ matrix.recipe }}
        run: freezer verify "$RUNNER_TEMP/dist" --rebuild "$RECIPE"

  # The two jobs that can write run none of the project's code.
  attest:
    if: github.event_name == 'push' && github.ref_type == 'tag'
    needs: [smoke, rebuild]
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    permissions:
      id-token: write
      attestations: write
    steps:
      - uses: actions/download-artifact@v7
        with:
          pattern: release-*
          path: releases
      - name: Gather the files and check them
        run: |
          mkdir files
          find releases -type f -name SHA256SUMS -exec cat {} + | sort -u > files/SHA256SUMS
          find releases -type f ! -name SHA256SUMS -exec mv {} files \;
          cd files && sha256sum --check --strict SHA256SUMS
      - uses: actions/attest-build-provenance@v3
        with:
          subject-checksums: files/SHA256SUMS

  publish:
    if: github.event_name == 'push' && github.ref_type == 'tag'
    needs: attest
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v7
        with:
          pattern: release-*
          path: releases
      - name: Gather the files and check them
        run: |
          mkdir files
          find releases -type f -name SHA256SUMS -exec cat {} + | sort -u > files/SHA256SUMS
          find releases -type f ! -name SHA256SUMS -exec mv {} files \;
          cd files && sha256sum --check --strict SHA256SUMS
      - name: Publish
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
        run: gh release create "$GITHUB_REF_NAME" ./files/* --verify-tag --generate-notes
