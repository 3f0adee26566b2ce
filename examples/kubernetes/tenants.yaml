# Which operation gets slower as tenants pile up? Each turn makes a namespace with a pod, a Service
# for it and a ConfigMap; then all are taken apart in reverse. It needs the right to make namespaces.
#
#     longpole grow examples/kubernetes/tenants.yaml --html tenants.html
name: tenants
items: tenants
count: 30

add:
  - {name: namespace_create, kubernetes: namespace_create, save: namespace}
  - name: pod_create
    kubernetes: pod_create
    with: {namespace: "{namespace}", image: "redis:7", command: [sleep, "3600"]}
    save: pod
  - {name: service_create, kubernetes: service_create, with: {pod: "{pod}"}, save: service}
  - name: settings_create
    kubernetes: manifest_create
    with:
      namespace: "{namespace}"
      manifest: {apiVersion: v1, kind: ConfigMap, metadata: {name: settings}, data: {tenant: "{n}"}}
    save: settings

remove:
  - {name: settings_delete, kubernetes: manifest_delete, with: {manifest: "{settings}"}}
  - {name: service_delete, kubernetes: service_delete, with: {service: "{service}"}}
  - {name: pod_delete, kubernetes: pod_delete, with: {pod: "{pod}"}}
  - {name: namespace_delete, kubernetes: namespace_delete, with: {namespace: "{namespace}"}}
