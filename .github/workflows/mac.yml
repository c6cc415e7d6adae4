# The only place where Apple's compiler and driver see this code.
name: Mac

on:
  push:
    branches: [main]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: mac-${{ github.ref }}
  cancel-in-progress: true

jobs:
  test:
    # Both are Apple silicon. Residency sets came with macOS 15.
    strategy:
      fail-fast: false
      matrix:
        os: [macos-14, macos-15]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-node@v4
        with:
          node-version: 20.19
      - name: Set up
        id: setup
        run: scripts/setup
      - name: Test
        run: scripts/test --exclude packages/metal-kernels/src/index.test.ts
      # The cases skip themselves if Metal lists no GPU. Any other failure to open it fails the step.
      - name: Run the conformance suite on Metal
        if: ${{ !cancelled() && steps.setup.outcome == 'success' }}
        run: scripts/test --reporter=verbose packages/metal-kernels/src/index.test.ts
      - name: Report on the machine
        if: ${{ !cancelled() && steps.setup.outcome == 'success' }}
        run: node packages/cli/dist/main.js doctor
