"""Plans for the cloud of harness/cloud.py."""

from .plans import plan


def fleet_plan(job=None, **fleet):
    """With `coordinator` given and no server that boots, nothing but the API is ever approached."""
    return plan(job or {"name": "web", "type": "http"},
                fleet={"provider": "openstack", "image": "lab", "coordinator": "192.0.2.0/24",
                       "boot_retries": 0, **fleet})


def operation(name, save=None, **arguments):
    return {"name": name, "openstack": name, **({"with": arguments} if arguments else {}),
            **({"save": save} if save else {})}


def grow(longpole, *add, count=1, status=0, **options):
    """Runs built-in operations; whatever they make is then torn down."""
    return longpole("grow", longpole.plan({"count": count, "add": list(add)}), "-o", "result.json",
                    status=status, **options)
