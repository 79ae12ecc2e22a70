name: Build

on:
  push:
    branches: [main]
    tags: ["v*"]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

jobs:
  bundle:
    strategy:
      fail-fast: false
      matrix:
        include:
          # Built on a newer Linux than Debian 12, the bundle would need a newer glibc.
          - { os: ubuntu-latest, container: "python:3.14-bookworm", featint: dist/FeatInt/featint }
          - { os: windows-latest, featint: dist/FeatInt/featint-cli.exe }
          - { os: macos-latest, featint: dist/FeatInt.app/Contents/MacOS/FeatInt }
    runs-on: ${{ matrix.os }}
    container: ${{ matrix.container }}
    timeout-minutes: 45
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v7
        with:
          fetch-depth: 0  # a test installs from this repository's git URL
      - uses: actions/setup-python@v7
        if: runner.os != 'Linux'
        with:
          python-version-file: .python-version

      - name: Check, build and smoke-test
        if: runner.os == 'Linux'
        run: git config --global --add safe.directory '*' && bash .ci/run
        env:
          XZ_OPT: --x86 --lzma2

      - name: Build
        if: runner.os != 'Linux'
        run: python -m pip install uv && python packaging/build.py

      - name: Analyse a simulated table with the built program, and write a report
        env:
          FEATINT: ${{ matrix.featint }}
        run: |
          python -m uv run --no-dev python -c "from engine.examples.tables import simulate_hay_fever as table; table().to_csv('build/simulated.csv')"
          "$FEATINT" run build/simulated.csv --outcome "Hay fever" --out build/results
          "$FEATINT" report build/results/analysis.featint --out build/results/report.pdf
          test -s build/results/report.pdf

      - uses: actions/upload-artifact@v7
        with:
          name: FeatInt-${{ runner.os }}
          path: dist/FeatInt-*
          if-no-files-found: error
          compression-level: 0
