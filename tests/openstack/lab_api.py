"""The lab's APIs, asked directly, so that the tests need not take longpole's word."""

import json
import re
import urllib.error
import urllib.request

HOST = "http://198.19.0.1"
KEYSTONE, NOVA, NEUTRON = f"{HOST}:5000/v3", f"{HOST}:8774/v2.1", f"{HOST}:9696/v2.0"
GLANCE = f"{HOST}:9292/v2"


def exchange(method, url, body=None, headers=None):
    """The response, whatever its status."""
    version = {"OpenStack-API-Version": "compute 2.60"} if url.startswith(NOVA) else {}
    if "/attachments" in url:
        version = {"OpenStack-API-Version": "volume 3.27"}
    request = urllib.request.Request(
        url, None if body is None else json.dumps(body).encode(), method=method,
        headers={"Content-Type": "application/json", **version, **(headers or {})})
    try:
        return urllib.request.urlopen(request, timeout=300)
    except urllib.error.HTTPError as error:
        return error


def log_in(user, password="lab", project=None):
    named = {"name": user, "domain": {"id": "default"}}
    return exchange("POST", f"{KEYSTONE}/auth/tokens", {"auth": {
        "identity": {"methods": ["password"],
                     "password": {"user": {**named, "password": password}}},
        "scope": {"project": {**named, "name": project or user}}}})


class Api:
    """One of the lab's users, by default in the project of the same name."""

    def __init__(self, user, project=None):
        with log_in(user, project=project) as response:
            self.headers = {"X-Auth-Token": response.headers["X-Subject-Token"]}
            token = json.load(response)["token"]
        self.user_id, self.project_id = token["user"]["id"], token["project"]["id"]
        self.cinder = f"{HOST}:8776/v3/{self.project_id}"

    def __call__(self, method, url, body=None):
        with exchange(method, url, body, self.headers) as response:
            text = response.read()
        assert response.status < 300, (method, url, text)
        return json.loads(text) if text else None

    def list(self, url):
        return next(value for key, value in self("GET", url).items()
                    if isinstance(value, list) and not key.endswith("links"))

    def servers(self):
        return self.list(f"{NOVA}/servers/detail?all_tenants=1")

    def by_role(self):
        """The servers of a run, as {"client-1": ...}."""
        return {re.search(r"(redis|(client|server)-\d+)$", server["name"])[0]: server
                for server in self.servers()}

    def ingress(self, run_id):
        """What a run's security groups admit: (first port, last port, source), sorted."""
        return sorted((rule["port_range_min"], rule["port_range_max"], rule["remote_ip_prefix"])
                      for group in self.list(f"{NEUTRON}/security-groups")
                      if run_id in group["name"]
                      for rule in group["security_group_rules"] if rule["direction"] == "ingress")

    def inventory(self):
        """Everything that the cloud holds, for an admin: {kind: {(id, name)}}."""
        urls = [f"{KEYSTONE}/{kind}" for kind in ("projects", "users")]
        urls += [f"{NEUTRON}/{kind}" for kind in (
            "networks", "subnets", "ports", "routers", "floatingips", "security-groups",
            "security-group-rules", "quotas")]
        urls += [f"{NOVA}/servers?all_tenants=1", f"{NOVA}/flavors?is_public=None",
                 f"{self.cinder}/volumes?all_tenants=1", f"{GLANCE}/images"]
        found = {url: {(each.get("id") or each["project_id"], each.get("name"))
                       for each in self.list(url)} for url in urls}
        found["roles"] = {each["links"]["assignment"]
                          for each in self.list(f"{KEYSTONE}/role_assignments")}
        return found
