defaultPlatforms: [linux/amd64, linux/arm64]
defaultFlags: [-trimpath, -buildvcs=false]
defaultLdflags: [-s, -w]
