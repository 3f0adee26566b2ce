"""gRPC, judged by what a server on @grpc/grpc-js decoded."""

import pytest
import yaml

from harness.node_servers import FOLDER, start_node  # noqa: F401
from harness.plans import plan
from harness.results import only_row

ITEM = {"item_name": "tea é", "count": -3, "offset": "-5000000000",
        "serial": "18446744073709551615", "price": 2.5, "weight": 0.25, "gift": True,
        "token": "AP8=", "size": "LARGE", "maker": {"name": "m" * 300}, "codes": [-1, 2],
        "stock": {"a": 1}}


@pytest.fixture
def start_shop(start_node, longpole):  # noqa: F811
    if not (FOLDER / "node_modules/@grpc").exists():
        pytest.skip("@grpc/grpc-js is not installed; scripts/install-deps does that")
    return lambda *options: start_node("server.js", longpole.dir / "shop.protoset", *options)


def calls(server, method, count=4, **keys):
    job = {"name": "rpc", "type": "grpc", "url": f"{server.url}/shop.Cart/{method}",
           "parallelism": 2, "streams": 2, "shards": [0], "limit": count, "timeout": "30s", **keys}
    return plan(job, duration="60s")


@pytest.mark.parametrize("schema", ["reflection", "protoset"])
def test_every_kind_of_field_arrives_and_comes_back(longpole, start_shop, schema):
    shop = start_shop("plain" if schema == "protoset" else "reflecting")
    keys = {"protoset": "shop.protoset"} if schema == "protoset" else {}
    back = {"itemName": "tea é", "count": -3, "offset": -5000000000, "maker.name": "m" * 300,
            "size": "LARGE", "stock.a": 1, "gift": True, "weight": 0.25, "token": "AP8="}
    row = only_row(longpole.run(calls(
        shop, "Add", message={**ITEM, "at": "1970-01-02T00:00:01.5Z"}, metadata={"Team": "a"},
        expect={"json": back}, **keys)))

    assert row["ok"] == len(shop.seen()) == 4
    for call in shop.seen():
        assert call["request"] == {**ITEM, "at": {"seconds": "86401", "nanos": 500_000_000}}
        assert call["metadata"]["team"] == "a"
        assert 0 < call["left_ms"] <= 30_000


def test_templates_fill_fields_of_any_type(longpole, start_shop):
    shop = start_shop()
    longpole.run(calls(shop, "Add", message={"count": "{{n}}", "item_name": "i{{n}}"}))
    seen = [call["request"] for call in shop.seen()]
    assert len({request["count"] for request in seen}) == 4
    assert all(request["item_name"] == f"i{request['count']}" for request in seen)


def test_raw_bytes_need_no_schema_and_a_stream_is_one_request(longpole, start_shop):
    shop = start_shop("plain")
    (longpole.dir / "item.bin").write_bytes(b"\x10\x03")  # count: 3
    row = only_row(longpole.run(calls(shop, "List", body_file="item.bin")))
    assert [call["request"] for call in shop.seen()] == [{"count": 3}] * 4
    assert (row["ok"], row["reply_bytes"]) == (4, 4 * 3 * 2)


@pytest.mark.parametrize("method, keys, cause", [
    ("Fail", {"message": {"count": 14}}, "grpc_unavailable"),
    ("Absent", {}, "grpc_unimplemented"),
    ("Add", {"message": {"count": 1}, "expect": {"json": {"count": 2}}}, "unexpected"),
    ("Add", {"message": {"count": "{{uuid}}"}}, "bad_message"),
])
def test_a_failure_under_status_200_is_counted(longpole, start_shop, method, keys, cause):
    row = only_row(longpole.run(calls(start_shop(), method, **keys), status=1))
    assert (row["ok"], row["errors"]) == (0, {cause: 4})


def test_a_status_other_than_ok_can_be_expected(longpole, start_shop):
    def entry(name, method, code, **expect):
        return {"name": name, "url": f"/shop.Cart/{method}", "message": {"count": code},
                "expect": expect}
    urls = [entry("name", "Fail", 5, status="NOT_FOUND", body="out of stock"),
            entry("number", "Fail", 14, status=[0, 14]),
            entry("other", "Fail", 14, status="not_found"),
            entry("text", "Fail", 5, status=5, body="sold"),
            entry("ok", "Add", 1, status="grpc_not_found")]
    row = only_row(longpole.run(calls(start_shop(), "Add", 5, urls=urls), status=1))
    assert {part["name"]: (part["ok"], part["errors"]) for part in row["requests"]} == {
        "name": (1, {}), "number": (1, {}), "other": (0, {"grpc_unavailable": 1}),
        "text": (0, {"unexpected": 1}), "ok": (0, {"unexpected": 1})}


def test_bytes_may_be_in_the_base64_of_urls(longpole, start_shop):
    shop = start_shop()
    longpole.run(calls(shop, "Add", 1, message={"token": "_-8", "card": None, "cash": 2}))
    assert [call["request"] for call in shop.seen()] == [{"token": "/+8=", "cash": 2}]


def test_a_call_without_an_answer_times_out(longpole, start_shop):
    row = only_row(longpole.run(calls(start_shop(), "Hang", timeout="200ms"), status=1))
    assert row["timed_out"] + row["errors"].get("grpc_deadline_exceeded", 0) == 4


@pytest.mark.parametrize("option, method, keys, complaint", [
    ("reflecting", "Add", {"message": {"cuont": 1}}, 'no field "cuont"'),
    ("reflecting", "Add", {"message": {"count": 2**31}}, "count: expected a whole number"),
    ("reflecting", "Ad", {"message": {"count": 1}}, "no method /shop.Cart/Ad"),
    ("reflecting", "Add", {"message": {"card": "a", "cash": 1}}, "the same oneof"),
    ("reflecting", "Add", {"expect": {"status": "MISSING"}}, "no gRPC status"),
    ("plain", "Add", {"message": {"count": 1}}, "protoset"),
    ("plain", "Add", {"protoset": str(FOLDER / "shop.proto")}, "no descriptor set"),
])
def test_a_bad_message_is_refused_before_any_load(longpole, start_shop, option, method, keys,
                                                  complaint):
    shop = start_shop(option)
    (longpole.dir / "p.yaml").write_text(yaml.safe_dump(calls(shop, method, **keys)))
    status = 3 if complaint == "protoset" else 2  # There, the server failed to answer.
    assert complaint in longpole.start("run", "p.yaml").wait(status).stderr
    assert shop.seen() == []


def test_serve_answers_grpc(longpole):
    server = longpole.start("serve", "--listen", "127.0.0.1:0", "--body-size", "300000")
    url = server.wait_until(lambda: server.stdout.strip(), "its URL")
    job = {"name": "rpc", "type": "grpc", "url": url + "a.B/C", "limit": 4, "parallelism": 1}
    row = only_row(longpole.run(plan(job, duration="60s")))
    assert (row["ok"], row["reply_bytes"]) == (4, 4 * 300_004)
