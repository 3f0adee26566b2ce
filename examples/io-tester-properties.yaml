# Seastar io-properties that make /dev/null a simulated disk; see io-tester.yaml.
disks:
  - mountpoint: /dev/null
    read_iops: 40000
    read_bandwidth: 500M
    write_iops: 20000
    write_bandwidth: 300M
