"""Short job lists for `longpole io-tester`, and its report as Seastar's scripts read it."""

import yaml

BESIDE_THE_NAME = ("shards", "data_size", "files_count", "options", "extent_allocation_size_hint")


def job(name="a", type="randread", **keys):
    """Puts each key where io_tester has it."""
    keys = {"shards": "all", "parallelism": 1, **({} if type == "cpu" else {"data_size": "1MB"}),
            **keys}
    outer = {key: keys.pop(key) for key in BESIDE_THE_NAME if key in keys}
    return {"name": name, "type": type, **outer, "shard_info": keys}


def disk(**keys):
    """An entry of io-properties, slow enough that a busy machine keeps up with it."""
    return {"mountpoint": "/dev/null", "read_iops": 2000, "write_iops": 2000,
            "read_bandwidth": "1G", "write_bandwidth": "1G", **keys}


def properties(**keys):
    return "--io-properties", yaml.safe_dump({"disks": [disk(**keys)]})


def simulated(**keys):
    return "--storage", "/dev/null", *properties(**keys)


def command(longpole, jobs, *flags):
    """Writes the jobs; gives the arguments for one shard and, unless `flags` say otherwise, a run
    that is short or that ends when every job has reached its limit."""
    longpole.plan(jobs, "conf.yaml")
    duration = 30 if all("limit" in each["shard_info"] for each in jobs) else 0.3
    return "io-tester", "-c1", f"--duration={duration}", *flags


def report_of(stdout):
    return yaml.safe_load(stdout.split("---\n")[1])


def io_tester(longpole, jobs, *flags):
    """The report: a list with a map for each shard."""
    return report_of(longpole(*command(longpole, jobs, *flags)).stdout)


def resolved(longpole, jobs, *flags):
    longpole.plan(jobs, "conf.yaml")
    return yaml.safe_load(longpole("io-tester", "--dry-run", *flags).stdout)
