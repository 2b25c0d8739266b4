name: each team gets an account
converge: false
expect:
  resources:
    web:
      kind: ServiceAccount
      metadata: {name: blue-web}
  cel:
    - resources.map(team, team).sort() == composite.spec.teams.sort()
    - composite.status.accounts == 0
---
name: the tenant is ready once its accounts exist
converge: true
expect:
  composite:
    status:
      accounts: 2
      conditions:
        - {type: Ready, status: "True"}
---
name: the account of a team that has left is deleted
observed:
  - apiVersion: v1
    kind: ServiceAccount
    metadata:
      name: blue-ops
      annotations: {crossplane.io/composition-resource-name: ops}
converge: false
expect:
  absent: [ops]
  cel:
    - deleted == ['ops']
