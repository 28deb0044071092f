name: CI

on:
  push:
  pull_request:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    container:
      image: debian:12
      options: --privileged # the TCP tests make network namespaces and TAP devices
    steps:
      - uses: actions/checkout@v4
      - uses: actions/cache@v4
        with:
          path: ~/.cache/keelmq
          key: dependencies-${{ hashFiles('mk/recipes/*') }}
      - run: .ci/run
