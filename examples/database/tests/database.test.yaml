# The composite, the Composition, the Functions and the EnvironmentConfig come from the folder above.
name: the network comes first, in the environment's region
converge: false
expect:
  resources:
    network:
      kind: Network
      spec: {region: eu-north-1}
  absent: [instance, address]
---
name: the instance follows, and has no address until it has a host
converge: true
expect:
  resources:
    instance:
      spec: {storageGiB: 50}
  absent: [address]
---
name: a database that asks for no size gets 20 GiB
composite:
  apiVersion: example.org/v1
  kind: Database
  metadata: {name: small, namespace: shop}
  spec: {}
converge: true
expect:
  cel:
    - resources.instance.spec.storageGiB == 20
    - resources.all(key, resource, resource.metadata.namespace == 'shop')
---
name: the instance's host becomes an address
observed: ../observed.yaml
converge: true
expect:
  resources:
    address:
      data: {url: "postgres://orders.db.example.org:5432"}
  golden: ready.golden.yaml
---
name: nothing is made without the environment
required: []
expect:
  error: '"production" not found'
