# A kind with every way of merging and defaulting, and a status subresource.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: widgets.example.org}
spec:
  group: example.org
  scope: Namespaced
  names: {kind: Widget, plural: widgets}
  versions:
    - name: v1
      served: true
      storage: true
      subresources: {status: {}}
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec:
              type: object
              properties:
                region: {type: string}
                size: {type: integer, default: 3}
                ratio: {type: number}
                enabled: {type: boolean}
                note: {type: string, nullable: true, default: none}
                port: {x-kubernetes-int-or-string: true}
                tags: {type: object, additionalProperties: {type: string}}
                zones: {type: array, x-kubernetes-list-type: set, items: {type: string}}
                policies: {type: array, default: ["*"], items: {type: string}}
                config:
                  type: object
                  default: {}
                  properties:
                    name: {type: string, default: default}
                    id: {type: string}
                selector:
                  type: object
                  x-kubernetes-map-type: atomic
                  properties:
                    app: {type: string}
                    mode: {type: string, default: all}
                rules:
                  type: array
                  items:
                    type: object
                    properties:
                      action: {type: string, default: allow}
                      from: {type: string}
                      log: {type: boolean}
                      comment: {type: string, nullable: true}
                      ports: {type: array, items: {type: integer}}
                listeners:
                  type: array
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys: [port, protocol]
                  items:
                    type: object
                    required: [port]
                    properties:
                      port: {type: integer}
                      protocol: {type: string, default: TCP}
                      name: {type: string}
                values:
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                  properties:
                    known: {type: object, properties: {a: {type: string}}}
                anything: {x-kubernetes-preserve-unknown-fields: true}
                opaque: {type: object}
                manifest: {type: object, x-kubernetes-embedded-resource: true, x-kubernetes-preserve-unknown-fields: true}
            status:
              type: object
              properties:
                observedGeneration: {type: integer}
                address: {type: string}
                atProvider: {type: object, x-kubernetes-preserve-unknown-fields: true}
                members: {type: array, items: {type: string}}
                conditions:
                  type: array
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys: [type]
                  items:
                    type: object
                    required: [type, status]
                    properties:
                      type: {type: string}
                      status: {type: string}
                      reason: {type: string}
                      message: {type: string}
                      observedGeneration: {type: integer}
                      lastTransitionTime: {type: string, format: date-time}
---
# A kind that takes anything, and keeps its status in the object.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: gadgets.example.org}
spec:
  group: example.org
  scope: Cluster
  names: {kind: Gadget, plural: gadgets}
  versions:
    - name: v1
      served: true
      storage: true
      schema:
        openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}
