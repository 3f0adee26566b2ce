# Which of Neutron's operations gets slower as routers pile up? Each turn makes a project with a
# routed network and a server that has a floating IP; then all are taken apart in reverse. It needs
# an admin, and the names of a small image and flavor of your own.
#
#     OS_CLOUD=mycloud longpole grow examples/openstack/routers.yaml --html routers.html
name: routers
items: routers
count: 30

add:
  - {name: project_create, openstack: project_create, save: project}
  - {name: network_create, openstack: network_create, with: {project: "{project}"}, save: network}
  - name: subnet_create
    openstack: subnet_create
    with: {network: "{network}", cidr: 192.168.18.0/24}
    save: subnet
  - {name: router_create, openstack: router_create, with: {project: "{project}"}, save: router}
  - name: interface_add
    openstack: router_interface_add
    with: {router: "{router}", subnet: "{subnet}"}
  - {name: gateway_set, openstack: router_gateway_set, with: {router: "{router}"}}
  - name: server_create
    openstack: server_create
    with: {network: "{network}", image: cirros, flavor: m1.tiny}
    save: server
  - {name: floating_ip_create, openstack: floating_ip_create, with: {server: "{server}"}, save: ip}

remove:
  - {name: floating_ip_delete, openstack: floating_ip_delete, with: {floating_ip: "{ip}"}}
  - {name: server_delete, openstack: server_delete, with: {server: "{server}"}}
  - {name: gateway_clear, openstack: router_gateway_clear, with: {router: "{router}"}}
  - name: interface_remove
    openstack: router_interface_remove
    with: {router: "{router}", subnet: "{subnet}"}
  - {name: router_delete, openstack: router_delete, with: {router: "{router}"}}
  - {name: subnet_delete, openstack: subnet_delete, with: {subnet: "{subnet}"}}
  - {name: network_delete, openstack: network_delete, with: {network: "{network}"}}
  - {name: project_delete, openstack: project_delete, with: {project: "{project}"}}
