# A tag such as v0.2.0 makes a draft release with archives and Debian packages.
name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  build:
    strategy:
      matrix:
        include:
          # Proxmox VE 8 runs on Debian 12, so the binary must need no newer C library.
          - { runner: ubuntu-24.04, container: "rust:bookworm", platform: linux-x86_64 }
          - { runner: ubuntu-24.04-arm, container: "rust:bookworm", platform: linux-aarch64 }
          - { runner: macos-15, platform: macos-aarch64 }
          - { runner: macos-15-intel, platform: macos-x86_64 }
    runs-on: ${{ matrix.runner }}
    container: ${{ matrix.container }}
    env:
      PLATFORM: ${{ matrix.platform }}
    steps:
      - uses: actions/checkout@v5
      - name: Build
        run: cargo build --profile dist --locked
      - name: Check the version, and run it
        run: |
          test "$(target/dist/pvedeck --version)" = "pvedeck ${GITHUB_REF_NAME#v}"
          target/dist/pvedeck --demo reboot 100 --yes
      - name: Make the archive
        run: |
          name="pvedeck-$GITHUB_REF_NAME-$PLATFORM"
          mkdir -p dist "$name"
          cp -R target/dist/pvedeck README.md LICENSE-* docs examples "$name"
          tar -czf "dist/$name.tar.gz" "$name"
      - name: Make the Debian package
        if: runner.os == 'Linux'
        run: packaging/deb target/dist/pvedeck dist
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.platform }}
          path: dist

  publish:
    needs: build
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v5
        with:
          merge-multiple: true
      - name: Draft the release
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
        run: |
          sha256sum pvedeck* > SHA256SUMS
          gh release create "$GITHUB_REF_NAME" --draft --verify-tag --generate-notes pvedeck* SHA256SUMS
