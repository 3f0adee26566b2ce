# How many client and server pairs does the cloud's routed data plane carry? The servers are in
# their own projects and networks, and each client reaches its server through that server's router.
# All eight pairs are staged once, and each step uses more of them.
#
#     longpole run examples/openstack/east-west.yaml --set fleet.cloud=mycloud --dry-run
name: east-west
duration: 30s
warmup: 5s
jobs:
  - {name: web, type: http, parallelism: 100, rate: 1000, body_size: 32kB}
steps: {vary: agents, values: [1, 2, 4, 8]}
limits: {web.p99: 500ms}
fleet:
  provider: openstack
  image: debian-12
  servers: {projects: 2, routers: 1, networks: 2}
