apiVersion: example.org/v1
kind: Tenant
metadata:
  name: blue
  namespace: default
spec:
  teams: [web, data]
