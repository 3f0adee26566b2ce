"""The search and the early stop, with limits whose edge does not depend on this machine's speed."""

import pytest

from harness import fleet as fleets

fleet, start_fleet = fleets.fleet, fleets.start_fleet  # The fixtures.
ON_FLEET = [False, pytest.param(True, marks=fleets.needs_redis)]


def placed(plan, request, on_fleet, *args):
    if on_fleet:
        agents = request.getfixturevalue("fleet")
        agents.agent("a", *args)
        plan["fleet"] = agents.plan(1)["fleet"]
    return plan


@pytest.mark.parametrize("on_fleet", ON_FLEET)
def test_a_search_finds_the_edge_and_names_what_broke(longpole, request, on_fleet):
    """A request that works for 12 ms or more cannot end within 12 ms."""
    plan = {"duration": "300ms", "shards": 1, "limits": {"p50": "12ms"},
            "jobs": [{"name": "a", "type": "cpu", "parallelism": 1, "execution_time": "1ms"}],
            "steps": {"vary": "a.execution_time", "from": "1ms", "to": "1s", "search": "50%"}}
    result = longpole.run(placed(plan, request, on_fleet))
    search = result["search"]
    assert search["highest_held"] < 0.012
    assert 1 < search["lowest_broken"] / search["highest_held"] <= 1.5
    assert "p50" in search["answer"]
    values = [step["value"] for step in result["steps"]]
    assert values == sorted(values)
    assert min(values.count(search[end]) for end in ("highest_held", "lowest_broken")) >= 2


@pytest.mark.parametrize("on_fleet", ON_FLEET)
def test_a_soak_stops_once_a_limit_has_been_broken_for_long(longpole, request, refusing_url,
                                                            on_fleet):
    plan = {"duration": "1h", "shards": 1, "stop_after_broken": "1s", "repeat": 2,
            "jobs": [{"name": "a", "type": "http", "url": refusing_url, "rate": 50}]}
    result = longpole.run(placed(plan, request, on_fleet), status=1)
    assert result["status"] == "complete" and len(result["steps"]) == 2
    for step in result["steps"]:
        assert not step["partial"] and 0.9 < step["window_s"] < 3600
        assert "errors" in step["broken_limits"][0] and "stopped early" in step["broken_limits"][0]
    assert result["steps"][1]["pause_s"] > 0
