"""Small, short plans, so that a test spells out only the keys it is about."""


def plan(*jobs, limits=None, **keys):
    """One stall of a busy machine is much of so short a window, so shortfall and backlog are
    not limited."""
    return {"duration": "200ms", "shards": 1, **keys, "jobs": list(jobs),
            "limits": {"shortfall": "100%", "backlog": "none", **(limits or {})}}


def http_job(url=None, **keys):
    """With no URL, the job runs against longpole's own target."""
    return {"name": "web", "type": "http", **({"url": url} if url else {}), **keys}


def disk_job(**keys):
    return {"name": "reads", "type": "randread", "data_size": "4MiB", **keys}
