# How long does a database wait for its log? Small appends, each made durable before the next.
name: commit-log
duration: 5s
shards: 1
jobs:
  - name: log
    type: append
    sync_every: 1
    sync_type: fdatasync
    options: {direct: false}
steps: {vary: log.reqsize, values: [2k, 16k, 128k]}
limits:
  log.p99: 10ms
