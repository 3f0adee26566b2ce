# A map of read latency against read rate and write bandwidth, as diskplorer draws it. Run it with
#   longpole run examples/disk-map.yaml --set storage=/mnt/data --html map.html
# and scale both ranges to the disk. Cells beyond one that broke a limit are skipped.
name: disk-map
duration: 2s
warmup: 500ms
jobs:
  - name: reads
    type: randread
    arrivals: poisson
    rate: 1k
    timeout: 2s
  - name: writes
    type: seqwrite
    reqsize: 128kB      # so 800 a second is 100 MiB/s
    rate: 800
    timeout: 2s
steps:
  - {vary: writes.rate, from: 0, to: 8000, by: 1600}
  - {vary: reads.rate, from: 5k, to: 125k, by: 20k}
limits:
  shortfall: 3%
  reads.p99: 50ms
