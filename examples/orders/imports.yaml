# Imports of many sizes, in a random order. The service logs how long each part of them takes.
name: Imports
duration: 1m
shards: 1
jobs:
  - name: imports
    type: http
    url: "{{env.ORDERS}}/import?rows={{random(10, 1000)}}"
    parallelism: 60
    limit: 240
    timeout: 30s
