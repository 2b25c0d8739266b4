composite:
  apiVersion: apiextensions.crossplane.io/v2
  kind: CompositeResourceDefinition
  metadata: {name: apps.bench.test}
  spec:
    scope: Namespaced
    group: bench.test
    names: {kind: App, plural: apps}
    versions:
      - name: v1
        served: true
        referenceable: true
        schema:
          openAPIV3Schema:
            type: object
            properties:
              spec: {type: object, properties: {region: &text {type: string}, tier: *text}}
              status: {type: object, properties: {ping: &number {type: integer}}}
child:
  type: object
  properties:
    spec:
      type: object
      properties:
        edition: *number
        deletionPolicy: *text
        providerConfigRef: {type: object, properties: {name: *text}}
        forProvider:
          type: object
          properties:
            region: *text
            tier: *text
            engine: *text
            engineVersion: *text
            storage: *number
            encrypted: {type: boolean}
            maintenanceWindow: *text
            description: *text
            policy: *text
            zone: *text
            port: *number
            tags: {type: object, additionalProperties: *text}
            rules:
              type: array
              items: {type: object, properties: {name: *text, protocol: *text, port: *number, source: *text}}
    status:
      type: object
      properties:
        ping: *number
        atProvider: {type: object, properties: {id: *text, beat: *number}}
        conditions:
          type: array
          x-kubernetes-list-type: map
          x-kubernetes-list-map-keys: [type]
          items:
            type: object
            required: [type]
            properties: {type: *text, status: *text, reason: *text, lastTransitionTime: *text}
