# How does pod-to-pod latency change as pairs of pods are added? Everything is staged once. Add
# `servers: {service: true}` to go through a Service, or a `node_selector` on each side to cross
# between two nodes, racks or zones.
#
#     longpole run examples/kubernetes/pod-to-pod.yaml --html pods.html
name: pod-to-pod
duration: 10s
shards: 1
jobs:
  - {name: web, type: http, rate: 500, parallelism: 50, body_size: 32KiB}
steps: {vary: agents, values: [1, 2, 4, 8]}
limits: {p99: 50ms}
fleet: {provider: kubernetes}
