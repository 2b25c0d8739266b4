---
apiVersion: example.org/v1
kind: Database
metadata:
  name: orders
  namespace: shop
spec:
  crossplane:
    resourceRefs:
    - apiVersion: cloud.example.org/v1
      kind: Instance
      name: orders-instance
    - apiVersion: cloud.example.org/v1
      kind: Network
      name: orders-4e54d4a2660f
    - apiVersion: v1
      kind: ConfigMap
      name: orders-c46ae73e2761
status:
  conditions:
  - lastTransitionTime: "2024-01-01T00:00:00Z"
    reason: WatchCircuitClosed
    status: "True"
    type: Responsive
  - lastTransitionTime: "2024-01-01T00:00:00Z"
    reason: ReconcileSuccess
    status: "True"
    type: Synced
  - lastTransitionTime: "2024-01-01T00:00:00Z"
    reason: Available
    status: "True"
    type: Ready
---
apiVersion: v1
data:
  url: postgres://orders.db.example.org:5432
kind: ConfigMap
metadata:
  annotations:
    crossplane.io/composition-resource-name: address
  generateName: orders-
  labels:
    crossplane.io/composite: orders
  name: orders-c46ae73e2761
  namespace: shop
  ownerReferences:
  - apiVersion: example.org/v1
    blockOwnerDeletion: true
    controller: true
    kind: Database
    name: orders
    uid: 6b9b88b8-d522-5849-8555-a4b38c2466fb
---
apiVersion: cloud.example.org/v1
kind: Instance
metadata:
  annotations:
    crossplane.io/composition-resource-name: instance
  labels:
    crossplane.io/composite: orders
  name: orders-instance
  namespace: shop
  ownerReferences:
  - apiVersion: example.org/v1
    blockOwnerDeletion: true
    controller: true
    kind: Database
    name: orders
    uid: 6b9b88b8-d522-5849-8555-a4b38c2466fb
spec:
  storageGiB: 50
---
apiVersion: cloud.example.org/v1
kind: Network
metadata:
  annotations:
    crossplane.io/composition-resource-name: network
  generateName: orders-
  labels:
    crossplane.io/composite: orders
  name: orders-4e54d4a2660f
  namespace: shop
  ownerReferences:
  - apiVersion: example.org/v1
    blockOwnerDeletion: true
    controller: true
    kind: Database
    name: orders
    uid: 6b9b88b8-d522-5849-8555-a4b38c2466fb
spec:
  region: eu-north-1
