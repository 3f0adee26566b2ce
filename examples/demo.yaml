# How deep can reads queue on this disk before only their latency grows, and what does that do to
# a web service running beside them? Needs no server: the HTTP job gets longpole's own target.
name: demo
duration: 500ms
warmup: 100ms
jobs:
  - name: reads
    type: randread
    data_size: 256MB
  - name: web
    type: http
    rate: 2000
    parallelism: 16
steps:
  vary: reads.parallelism
  values: [1, 4, 16, 64, 128, 256, 512]
repeat: 3
limits:
  reads.p99: 100ms
  shortfall: 50%    # one hiccup is much of so short a step
