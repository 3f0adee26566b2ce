# What does the default storage class give four pods at once? Each has a claim of its own.
#
#     longpole run examples/kubernetes/storage.yaml --html claims.html
name: claims
duration: 30s
shards: 1
jobs:
  - {name: reads, type: randread, reqsize: 4KiB, parallelism: 16, data_size: 1GiB}
fleet:
  provider: kubernetes
  agents: 4
  clients: {volume: 2GiB}
