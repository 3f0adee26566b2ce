# A job list for Seastar's io_tester: paced queries beside a compaction that takes what it can.
#   longpole io-tester --conf examples/io-tester.yaml --duration 5
# On a simulated disk:
#   longpole io-tester --conf examples/io-tester.yaml --duration 5 --storage /dev/null \
#       --io-properties-file examples/io-tester-properties.yaml
- name: queries
  type: randread
  shards: all
  data_size: 64MB
  shard_info:
    parallelism: 8
    rps: 100
    reqsize: 4kB
    shares: 1000
  options:
    pause_distribution: poisson

- name: compaction_out
  type: overwrite
  shards: [0]
  data_size: 64MB
  shard_info:
    parallelism: 4
    reqsize: 128kB
    shares: 100

- name: compaction_in
  type: seqread
  shards: [0]
  data_size: 64MB
  shard_info:
    parallelism: 4
    reqsize: 128kB
    class: compaction_out
