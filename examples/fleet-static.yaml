# Agents that you started, here or on other machines:
#   longpole agent --redis redis://127.0.0.1:6379 --fleet lab --storage /mnt/data
# For a Redis with a password, set LONGPOLE_REDIS_PASSWORD for the agents and for this run.
name: disks-of-the-lab
duration: 30s
warmup: 2s
jobs:
  - name: reads
    type: randread      # In each agent's own --storage.
    data_size: 1GB
    rate: 1000          # For each agent.
steps: {vary: agents, from: 1, to: 4, by: 1}
limits: {p99: 20ms}
fleet:
  provider: static
  redis: redis://127.0.0.1:6379
  name: lab
