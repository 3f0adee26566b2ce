"""The example shop, in the test's own process, so that a test can read what it saw."""

import importlib.util

import pytest
import yaml

from .binary import REPOSITORY

FOLDER = REPOSITORY / "examples/http-shop"


@pytest.fixture
def shop(monkeypatch):
    """A running Shop, whose URL is also in $SHOP."""
    spec = importlib.util.spec_from_file_location("shop", FOLDER / "shop.py")
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    with module.Shop() as server:
        monkeypatch.setenv("SHOP", server.url)
        yield server
        server.shutdown()


def buying(**keys):
    """The example's plan, with only its job "buy" and these keys in it."""
    plan = yaml.safe_load((FOLDER / "plan.yaml").read_text())
    plan["data"]["user"]["file"] = str(FOLDER / "users.csv")
    return {"duration": "60s", "shards": 2, "data": plan["data"],
            "limits": {"shortfall": "none", "backlog": "none"},
            "jobs": [{**plan["jobs"][0], "timeout": "30s", **keys}]}
