# How many requests a second can a service take, with a mix of reads and some writes?
# Try it against: longpole serve --listen 127.0.0.1:8080 --body-size 1kB
name: shop
duration: 5s
warmup: 1s
jobs:
  - name: browse
    type: http
    urls:
      - {url: "http://127.0.0.1:8080/", weight: 6}
      - {url: "http://127.0.0.1:8080/search?q=tent", weight: 3}
      - http://127.0.0.1:8080/basket
    parallelism: 100
    rate: 1k
    arrivals: poisson
  - name: order
    type: http
    url: http://127.0.0.1:8080/orders
    headers: {Content-Type: application/json}
    body: '{"item": "tent", "count": 1}'
    keep_alive: false
    rate: 20
steps:
  vary: browse.rate
  values: [1k, 5k, 25k]
limits:
  p99: 50ms
