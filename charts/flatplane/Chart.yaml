apiVersion: v2
name: flatplane
description: A Kubernetes control plane for composition functions, compatible with Crossplane
type: application
version: 0.1.0
appVersion: 0.1.0
annotations:
  # The release of Crossplane whose behaviour this one has.
  flatplane.dev/crossplane-version: 2.3.4
