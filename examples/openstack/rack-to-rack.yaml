# East-west traffic that has to cross from one rack to another. A place is an availability zone, or
# for an admin "ZONE:HOST".
#
#     longpole run examples/openstack/rack-to-rack.yaml --set fleet.cloud=mycloud --dry-run
name: rack-to-rack
duration: 30s
warmup: 5s
jobs:
  - {name: web, type: http, parallelism: 100, rate: 1000, body_size: 32kB}
fleet:
  provider: openstack
  topology: rack-to-rack
  agents: 2
  image: debian-12
  clients: {zones: [rack1]}
  servers: {zones: [rack2, rack3]}
