# A fleet on this machine: longpole starts a private Redis and eight agents, steps from one of them
# to all, and stops them again. Needs redis-server.
name: fleet-rehearsal
duration: 3s
shards: 1
jobs:
  - name: web
    type: http          # No url: each agent has a target of its own.
    rate: 200           # For each agent.
    parallelism: 4
    body_size: 1kB
steps: {vary: agents, values: [1, 2, 4, 8]}
limits: {p99: 50ms}
fleet: {provider: local}
