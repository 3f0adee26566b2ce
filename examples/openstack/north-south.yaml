# Traffic from outside: clients in one cloud reach servers in another by their floating IPs. With
# `servers.network`, the servers are on that provider network instead, and have no routers.
#
#     longpole run examples/openstack/north-south.yaml --dry-run
name: north-south
duration: 30s
warmup: 5s
jobs:
  - {name: web, type: http, parallelism: 100, rate: 1000, body_size: 32kB}
fleet:
  provider: openstack
  topology: north-south
  agents: 2
  image: debian-12
  clients: {cloud: testing}
  servers: {cloud: tested}
