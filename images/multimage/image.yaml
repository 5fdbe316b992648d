# The multimage program itself. With no architecture it is no image: only dist builds it.
arch: []
binaries:
  - main: ./cmd/multimage
dist: [linux/amd64, linux/arm64, darwin/amd64, darwin/arm64, windows/amd64, windows/arm64]
