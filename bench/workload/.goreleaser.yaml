# With no Docker daemon, GoReleaser makes images through its built-in ko. Its own
# build is skipped, since ko compiles again.
version: 2
project_name: controller
builds:
  - skip: true
kos:
  - repositories: [REGISTRY/controller] # the benchmark fills in the words in capitals
    base_image: BASEIMAGE
    bare: true
    sbom: none
    platforms: [linux/amd64, linux/arm64]
    tags: ["{{ .Tag }}"]
    flags: [-trimpath, -buildvcs=false]
    ldflags: [-s, -w]
release: {disable: true}
changelog: {disable: true}
checksum: {disable: true}
