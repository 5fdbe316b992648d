# With no Docker daemon, GoReleaser makes images through its built-in ko. Its own
# build is skipped, since ko compiles again.
version: 2
project_name: controller
builds:
  - skip: true
kos:
  - repositories: ["{{ .Env.REGISTRY }}/controller"]
    base_image: BASEIMAGE # the benchmark fills this in
    bare: true
    sbom: none
    platforms: [linux/amd64, linux/arm64]
    tags: ["{{ .Tag }}"]
    flags: [-trimpath, -buildvcs=false]
    ldflags: [-s, -w]
release: {disable: true}
changelog: {disable: true}
checksum: {disable: true}
