# What gets slower in this machine's kernel as tenants pile up? Each tenant is a network namespace,
# a veth pair and firewall rules. All of it is made inside namespaces that end with the run, and
# needs no root where user namespaces are allowed. It needs iproute2 and nftables.
#
#     longpole grow examples/grow-kernel.yaml --html growth.html
name: kernel-tenants
items: tenants
count: 300
isolate: true

setup:
  - {name: table, run: [nft, add, table, ip, tenants]}
  - {name: chain, run: [nft, add, chain, ip, tenants, rules]}

add:
  - name: tenant_add
    steps:
      - {name: netns_add, run: [ip, netns, add, "t{n}"]}
      - {name: veth_add, run: [ip, link, add, "v{n}", type, veth, peer, name, eth0, netns, "t{n}"]}
      - {name: link_list, run: [ip, link, show]}
  - name: firewall_add
    steps:
      # The handle that nft gives the rule is saved, for removing it.
      - name: rule_add
        run:
          - sh
          - -ec
          - |
            added=$(nft --echo --handle add rule ip tenants rules tcp dport {n} counter accept)
            added=${added#*handle }
            echo "${added%%[!0-9]*}"
        save: handle
      - {name: rule_list, run: [nft, list, chain, ip, tenants, rules]}

remove:
  - name: rule_delete
    run: [nft, delete, rule, ip, tenants, rules, handle, "{handle}"]
  - name: tenant_remove
    steps:
      - {name: veth_delete, run: [ip, link, delete, "v{n}"], undoes: veth_add}
      - {name: netns_delete, run: [ip, netns, delete, "t{n}"], undoes: netns_add}
