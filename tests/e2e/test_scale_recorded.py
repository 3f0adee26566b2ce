"""`longpole scale` on recorded timings, against certified and independently computed figures.

The files are not part of this project: put them in data/ under $LONGPOLE_SHARED, or ../shared.
"""

import json
import os
from pathlib import Path

import pytest
from pytest import approx

from harness.binary import REPOSITORY
from harness.scale_tables import by_path, scale

DATA = Path(os.environ.get("LONGPOLE_SHARED", REPOSITORY.parent / "shared")).resolve() / "data"
GROWING = {"log", "linear", "nlogn", "quadratic", "cubic"}
# Model-labelled from repeated runs: what clearly grows, in seconds an item, and what does not.
GROWERS = {"link_list": (48e-6, 60e-6), "nft_list_chain": (22e-6, 28e-6),
           "iptables_nft_check": (4.6e-6, 6.7e-6), "iptables_legacy_append": (1e-6, 1.4e-6)}
STEADY = {"control_true", "nft_set_add", "netns_add", "veth_add", "bridge_attach"}

pytestmark = pytest.mark.skipif(not DATA.is_dir(), reason=f"no {DATA}; set LONGPOLE_SHARED")


def expected(name):
    return json.loads((DATA / "expected.json").read_text())[name]


def test_norris_has_nists_certified_values(longpole):
    pairs = [line.split() for line in (DATA / "nist/Norris.dat").read_text().splitlines()[60:96]]
    [found] = scale(longpole, [("norris", "", x, y) for y, x in pairs])["operations"]
    assert [found[key] for key in ("samples", "slope_s", "intercept_s", "slope_error_s", "r2")] == (
        approx([36, 1.00211681802045, -0.262323073774029, 0.000429796848199937,
                0.999993745883712], rel=1e-11, abs=0))


@pytest.mark.parametrize("name", ["registry-push-1000", "nexus-push-1000",
                                  "neutron-create-and-list-ports"])
def test_fits_agree_with_scipy_and_nothing_here_grows(longpole, name):
    result = longpole.measure("scale", DATA / f"csv/{name}.csv")
    wanted = expected(f"csv/{name}.csv")
    fits = {name: wanted} if "slope" in wanted else {k: v for k, v in wanted.items() if k != "note"}
    for operation, fit in fits.items():
        found = by_path(result)[operation, ]
        assert [found[key] for key in ("samples", "slope_s", "intercept_s", "r", "r2")] == approx(
            [fit[key] for key in ("n", "slope", "intercept", "r", "r2")], rel=1e-9, abs=0)
    assert result["long_pole"] == []


@pytest.mark.parametrize("measure", ["", "_cputime"])
@pytest.mark.parametrize("run", [1, 2])
@pytest.mark.parametrize("name", ["netns", "nft", "nft_shuffled", "iptables"])
def test_real_noise_neither_hides_growth_nor_makes_it(longpole, name, run, measure):
    result = longpole.measure("scale", DATA / f"noisy/{name}_run{run}{measure}.csv")
    for path, found in by_path(result).items():
        if path[-1] in GROWERS:
            low, high = GROWERS[path[-1]]
            assert found["growth"] in GROWING, path
            assert low / 2 < found["robust_slope_s"] < high * 2, path
        if path[-1] in STEADY:
            assert found["growth"] not in GROWING, path
    poles = {"netns": ["tenant_add", "link_list"], "nft": ["nft_list_chain"],
             "iptables": ["iptables_nft_check"]}
    assert result["long_pole"] in ([poles[name]] if name in poles else [[], ["nft_rule_append"]])


def test_forty_routers_under_changing_load_show_no_growth(longpole):
    result = longpole.measure("scale", DATA / "noisy/l3_routers.csv")
    assert (result["long_pole"], result["scale_name"]) == ([], "routers")
