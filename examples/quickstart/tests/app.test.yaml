name: the Service gets the XRD's default port, and the settings wait for its address
expect:
  resources:
    account:
      metadata: {name: shop}
    service:
      spec:
        selector: {app: shop}
        ports:
          - port: 80
  absent: [settings]
---
name: the Service's address reaches the App, and then the settings
composite:
  apiVersion: example.org/v1
  kind: App
  metadata: {name: shop, namespace: default}
  spec: {greeting: hej, port: 8080}
observed:
  - apiVersion: v1
    kind: Service
    metadata:
      name: shop
      annotations: {crossplane.io/composition-resource-name: service}
    spec:
      clusterIP: 10.0.0.7
      ports:
        - port: 8080
converge: true
expect:
  composite:
    status: {address: "10.0.0.7:8080"}
  resources:
    settings:
      data: {greeting: hej, url: "http://10.0.0.7:8080"}
