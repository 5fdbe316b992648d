# One binary at the root, started by CMD, as in cluster-autoscaler's image.
arch: [amd64, arm64, s390x]
binaries:
  - main: ./images/hello
    path: /hello
cmd: [/hello]
