arch: [amd64, arm64]
