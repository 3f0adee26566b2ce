# How many orders a second can the service take? Start service.py, and put its URL in $ORDERS.
name: Capacity of the order service
duration: 3s
warmup: 300ms
shards: 1
jobs:
  - {name: orders, type: http, url: "{{env.ORDERS}}/order", parallelism: 200}
steps:
  vary: orders.rate
  values: [50, 100, 150, 200, 250]
limits:
  p99: 500ms
