# docs/internals/releasing.md says how to start this, and what it needs.
name: Release

on:
  push:
    tags: ["v*"]
  # By hand, it builds and tries the packages, and publishes nothing.
  workflow_dispatch:

permissions:
  contents: read

jobs:
  package:
    strategy:
      matrix:
        os: [ubuntu-latest, macos-latest]
    runs-on: ${{ matrix.os }}
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - name: Compare the tag with the version
        if: github.event_name == 'push'
        run: grep -Fx "version = \"${GITHUB_REF_NAME#v}\"" Cargo.toml
      - run: rustup update stable
      - run: .ci/package "$RUNNER_TEMP/packages"
      - name: Install each package, and have it refuse a third plan
        env:
          GOV_TEST_PACKAGES: ${{ runner.temp }}/packages
        run: |
          pipx install uv
          cargo test --locked --test packages -- --ignored installing::
      - uses: actions/upload-artifact@v7
        with:
          name: ${{ matrix.os }}
          path: ${{ runner.temp }}/packages

  release:
    needs: package
    if: github.event_name == 'push'
    runs-on: ubuntu-latest
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v8
        with:
          name: ubuntu-latest
          path: packages
      # One after the other, since both have the npm package that names the others.
      - uses: actions/download-artifact@v8
        with:
          name: macos-latest
          path: packages
      - run: gh release create "$GITHUB_REF_NAME" --repo "$GITHUB_REPOSITORY" --verify-tag --generate-notes packages/*
        env:
          GH_TOKEN: ${{ github.token }}

  publish:
    needs: release
    if: vars.PUBLISH == 'true'
    # A job for each, so that one which fails can be run again alone.
    strategy:
      fail-fast: false
      matrix:
        registry: [npm, pypi, crates]
    runs-on: ubuntu-latest
    environment: registries
    # npm and PyPI trust this workflow by its identity, and take no token.
    permissions:
      contents: read
      id-token: write
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - run: gh release download "$GITHUB_REF_NAME" --dir "$RUNNER_TEMP/packages"
        env:
          GH_TOKEN: ${{ github.token }}
      # Its npm is new enough for trusted publishing.
      - if: matrix.registry == 'npm'
        uses: actions/setup-node@v7
        with:
          node-version: 24
          package-manager-cache: false
      - if: matrix.registry == 'npm'
        run: |
          for package in "$RUNNER_TEMP"/packages/gov-{linux,darwin}-*.tgz "$RUNNER_TEMP/packages/gov-${GITHUB_REF_NAME#v}.tgz"; do
            npm publish "$package"
          done
      - if: matrix.registry == 'pypi'
        run: pipx run uv publish --trusted-publishing always "$RUNNER_TEMP"/packages/*.whl
      - if: matrix.registry == 'crates'
        env:
          CARGO_REGISTRY_TOKEN: ${{ secrets.CARGO_REGISTRY_TOKEN }}
        run: rustup update stable && cargo publish --locked
