# What a provider would report. Only a cluster could know it.
apiVersion: cloud.example.org/v1
kind: Instance
metadata:
  name: orders-instance
  namespace: shop
  annotations:
    crossplane.io/composition-resource-name: instance
status:
  host: orders.db.example.org
