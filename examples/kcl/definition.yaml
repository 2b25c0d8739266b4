apiVersion: apiextensions.crossplane.io/v2
kind: CompositeResourceDefinition
metadata:
  name: tenants.example.org
spec:
  scope: Namespaced
  group: example.org
  names:
    kind: Tenant
    plural: tenants
  versions:
    - name: v1
      served: true
      referenceable: true
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec:
              type: object
              required: [teams]
              properties:
                teams:
                  type: array
                  items:
                    type: string
            status:
              type: object
              properties:
                accounts:
                  type: integer
