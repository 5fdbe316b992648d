# With no Docker daemon, GoReleaser makes images through its built-in ko, which
# links again. The benchmark fills in the words in capitals.
version: 2
project_name: controller
builds:
  - skip: SKIP
    targets: [linux_amd64_v1, linux_arm64_v8.0]
    env: [CGO_ENABLED=0]
    flags: [-trimpath, -buildvcs=false]
    ldflags: [-s, -w]
kos:
  - repositories: [REGISTRY/controller]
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
