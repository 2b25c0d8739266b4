# What every pipeline makes ten of. $PART and $EDITION are filled in first, and the others by the function.
apiVersion: bench.test/v1
kind: Widget
metadata:
  labels: {part: $PART}
spec:
  edition: $EDITION
  deletionPolicy: Delete
  providerConfigRef: {name: default}
  forProvider:
    region: $REGION
    tier: $TIER
    engine: postgres
    engineVersion: "17.2"
    storage: 200
    encrypted: true
    maintenanceWindow: sun:03:00-sun:04:00
    description: One of the ten parts of an application, with about as many fields as a managed database has
    policy: >-
      {"Version":"2012-10-17","Statement":[{"Effect":"Allow","Principal":{"Service":"monitoring.example.org"},
      "Action":["logs:CreateGroup","logs:CreateStream","logs:PutEvents"],"Resource":"arn:example:logs:*:*:*"}]}
    tags:
      cost-centre: platform-engineering
      data-class: confidential
      environment: production
      managed-by: control-plane
      on-call: databases
      retention: thirty-five-days
    rules:
      - {name: application, protocol: tcp, port: 5432, source: 10.10.0.0/16}
      - {name: monitoring, protocol: tcp, port: 9187, source: 10.20.0.0/16}
      - {name: replication, protocol: tcp, port: 5433, source: 10.30.0.0/16}
