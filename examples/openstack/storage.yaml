# How many servers can Cinder's back end keep at their rate? Each has a volume of its own; write
# `ephemeral: 10GB` to test the hosts' own disks.
#
#     longpole run examples/openstack/storage.yaml --set fleet.cloud=mycloud --dry-run
name: storage
duration: 30s
warmup: 5s
jobs:
  - {name: mixed, type: randrw, read_share: 70%, reqsize: 4kB, rate: 100, data_size: 1GB}
steps: {vary: agents, values: [1, 2, 4]}
fleet:
  provider: openstack
  image: debian-12
  clients: {volume: 10GB}
