# A program in a module of its own, with a tree of files.
binaries:
  - main: ./images/node-agent
files:
  - {from: images/node-agent/files, to: /}
user: root
workdir: /etc/node-agent
volumes: [/var/lib/node-agent]
