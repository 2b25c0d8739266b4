apiVersion: apiextensions.crossplane.io/v1
kind: Composition
metadata:
  name: app
spec:
  compositeTypeRef:
    apiVersion: example.org/v1
    kind: App
  mode: Pipeline
  pipeline:
    - step: resources
      functionRef:
        name: function-patch-and-transform
      input:
        apiVersion: pt.fn.crossplane.io/v1beta1
        kind: Resources
        resources:
          - name: account
            base:
              apiVersion: v1
              kind: ServiceAccount
            patches:
              - fromFieldPath: metadata.name

          - name: service
            base:
              apiVersion: v1
              kind: Service
            patches:
              - fromFieldPath: metadata.name
              - fromFieldPath: metadata.name
                toFieldPath: spec.selector.app
              - fromFieldPath: spec.port
                toFieldPath: spec.ports[0].port
              # Kubernetes gives the Service its IP address. This copies it up to the App.
              - type: CombineToComposite
                toFieldPath: status.address
                combine:
                  strategy: string
                  string:
                    fmt: "%s:%v"
                  variables:
                    - fromFieldPath: spec.clusterIP
                    - fromFieldPath: spec.ports[0].port

          # It depends on the Service: it is not created until the App has an address.
          - name: settings
            base:
              apiVersion: v1
              kind: ConfigMap
            patches:
              - fromFieldPath: metadata.name
              - fromFieldPath: spec.greeting
                toFieldPath: data.greeting
              - fromFieldPath: status.address
                toFieldPath: data.url
                policy:
                  fromFieldPath: Required
                transforms:
                  - type: string
                    string:
                      type: Format
                      fmt: "http://%s"

    - step: readiness
      functionRef:
        name: function-auto-ready
