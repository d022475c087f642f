# Builds a wheel for each system, runs the main job with it there, and keeps it as an artifact. It publishes nothing.
name: release
on:
  push:
    tags: ["v*"]
  workflow_dispatch:
permissions:
  contents: read
jobs:
  wheel:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-24.04, ubuntu-24.04-arm, macos-14, windows-2022]
    runs-on: ${{ matrix.os }}
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - run: rustup toolchain install 1.95 --profile minimal && rustup default 1.95
      - if: runner.os == 'Linux'
        run: scripts/make-wheel
      - if: runner.os != 'Linux'
        run: pip install 'maturin>=1.9,<2' && maturin build --release --out target/wheels
      - run: pip install --no-index target/wheels/*.whl
      - run: smemlens sample-reports/transpose.ncu-repz | grep 'transpose.cu:19'
      - uses: actions/upload-artifact@v4
        with:
          name: wheel-${{ matrix.os }}
          path: target/wheels/*.whl
          if-no-files-found: error
