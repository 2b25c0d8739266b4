apiVersion: flatplane.dev/v1alpha1
kind: Runtime
metadata:
  name: go
spec:
  aliases: ["go1*"]
  image: golang:1.26
  suffix: .go
  depsFile: go.mod
  prepare: [sh, $(FUNC_SERVER_DIR)/prepare.sh]
  command: [$(KUBELESS_INSTALL_VOLUME)/_flatplane/server]
