apiVersion: apiextensions.crossplane.io/v2
kind: CompositeResourceDefinition
metadata:
  name: apps.example.org
spec:
  scope: Namespaced
  group: example.org
  names:
    kind: App
    plural: apps
  versions:
    - name: v1
      served: true
      referenceable: true
      additionalPrinterColumns:
        - name: ADDRESS
          type: string
          jsonPath: .status.address
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec:
              type: object
              required: [greeting]
              properties:
                greeting:
                  type: string
                port:
                  type: integer
                  default: 80
            status:
              type: object
              properties:
                address:
                  type: string
