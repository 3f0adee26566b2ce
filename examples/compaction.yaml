# Do reads keep their latency while a compaction floods the same disk? With shares they should.
# Compare with: --set reads.shares=null --set compaction.shares=null
name: reads-under-compaction
duration: 5s
warmup: 1s
jobs:
  - name: reads
    type: randread
    offsets: zipf
    reqsize: {weighted: {4k: 90, 64k: 10}}
    rate: 1k
    shares: 1000
  - name: compaction
    type: seqwrite
    shard_info: {parallelism: 16, reqsize: 256kB, shares: 100}
steps: {vary: reads.rate, from: 1k, to: 64k, times: 4}
limits:
  reads.p99: 20ms
