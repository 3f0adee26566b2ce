"""Parts of a made-up result of a large fleet."""

from .hdr import encode


def histogram(counts):
    return {"count": sum(counts.values()), "hdr": encode(counts)}


def step_with_agents(step, agents):
    """A saved step, as if each of that many agents, four to a host, had 64 samples."""
    own, each = histogram({500: 64}), histogram({500: agents})
    whole, ok = histogram({500: 64 * agents}), 64 * agents
    places = [(f"agent-{i + 1}", f"host-{i // 4}") for i in range(agents)]
    row = {**step["jobs"][0], "due": ok, "ok": ok, "sent_in_window": ok, "per_second": agents,
           "active_s": 64, "latency": whole, "service": whole,
           "sources": [{"agent": name, "host": host, "shard": None, "ok": 64, "latency": own}
                       for name, host in places],
           "intervals": [{"start_s": i, "length_s": 1, "errors": 0, "latency": each}
                         for i in range(64)]}
    roll = [{"name": name, "host": host, "late_ns": 1000 * i, "clock_error_ns": 1000}
            for i, (name, host) in enumerate(places)]
    return {**step, "value": agents, "window_s": 64, "jobs": [row],
            "agents": {"expected": agents, "reported": agents, "roll": roll}}


def staging_of(agents):
    return [{"id": f"agent-{i + 1}.{verb}", "operation": f"agent_{verb}", "scale": i + 1,
             "ready_s": from_s, "start_s": from_s + i / 100, "finish_s": from_s + (i + 1) / 100,
             "depends_on": [], "teardown": verb == "stop", "failed": False}
            for verb, from_s in (("start", 0), ("stop", 700)) for i in range(agents)]
