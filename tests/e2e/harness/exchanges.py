"""A known number of HTTP requests, so that a test can state its counts exactly."""

from .plans import http_job, plan
from .results import only_row

COUNT = 10
UNHURRIED = {"backlog": "none"}  # These tests ask what was sent, not how soon.


def exchange(longpole, url, backend="auto", status=0, count=COUNT, **keys):
    """Sends `count` requests in 100 ms, by default over one connection; gives the result."""
    job = http_job(url, **{"parallelism": 1, "rate": count * 10, "timeout": "30s", **keys})
    result = longpole.run(plan(job, duration="100ms", backend=backend, limits=UNHURRIED),
                          status=status)
    assert only_row(result)["due"] == count
    return result


def counted(url, count=COUNT, data=None, shards=1, **keys):
    """A plan whose one job ends after `count` requests or sessions, however slow the machine is."""
    job = http_job(url, **{"parallelism": shards, "limit": count, "timeout": "30s", **keys})
    return plan(job, duration="60s", shards=shards, limits=UNHURRIED,
                **({"data": data} if data else {}))


def by_name(row):
    return {request["name"]: request for request in row["requests"]}
