# One sender and up to four receivers, each in a network namespace, on a bridge that the run makes.
# Needs redis-server, and root or user namespaces. Without `fleet` and `steps`, it runs on loopback.
name: multicast-rehearsal
duration: 2s
jobs:
  - name: feed
    type: multicast
    group: 239.255.76.1
    groups: 2           # 239.255.76.1 and .2,
    ports: 5            # each on the ports 12000 to 12004.
    packet_size: 1316
    rate: 2000          # Packets a second, over all ten streams.
steps: {vary: agents, values: [2, 3, 5]}    # The first agent sends.
limits: {errors: 0.1%, reordered: 0.1%, feed.receive.p99: 20ms}
fleet: {provider: netns}
