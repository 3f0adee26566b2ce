# A load well within the service's capacity, repeated so that the gate can tell change from noise.
name: Orders at a steady rate
duration: 1s
warmup: 250ms
repeat: 5
shards: 1
jobs:
  - {name: orders, type: http, url: "{{env.ORDERS}}/order", rate: 50, parallelism: 50}
