apiVersion: apiextensions.crossplane.io/v1
kind: Composition
metadata:
  name: tenant
spec:
  compositeTypeRef:
    apiVersion: example.org/v1
    kind: Tenant
  mode: Pipeline
  pipeline:
    - step: accounts
      functionRef:
        name: function-kcl
      input:
        apiVersion: krm.kcl.dev/v1alpha1
        kind: KCLInput
        spec:
          source: |
            _tenant = option("params").oxr
            _observed = option("params").ocds

            _accounts = [{
                apiVersion = "v1"
                kind = "ServiceAccount"
                metadata.name = "${_tenant.metadata.name}-${team}"
                metadata.annotations = {
                    "krm.kcl.dev/composition-resource-name" = team
                    "krm.kcl.dev/ready" = "True" if team in _observed else "False"
                }
            } for team in _tenant.spec.teams]

            # An item of the composite's own kind sets its status.
            _status = {
                apiVersion = _tenant.apiVersion
                kind = _tenant.kind
                status.accounts = len(_observed)
            }

            items = _accounts + [_status]
