# Two binaries in one image. A Deployment for the webhook sets command: [webhook].
binaries:
  - main: ./images/controller/cmd/controller
  - main: ./images/controller/cmd/webhook
    capabilities: [cap_net_bind_service] # listens on 443 without being root
entrypoint: [controller]
cmd: [-replicas=2]
env:
  GOMEMLIMIT: 200MiB
user: nonroot
ports: [443]
stopSignal: SIGTERM
