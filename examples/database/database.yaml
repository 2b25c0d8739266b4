apiVersion: example.org/v1
kind: Database
metadata:
  name: orders
  namespace: shop
spec:
  storageGiB: 50
