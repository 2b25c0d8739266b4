apiVersion: flatplane.dev/v1alpha1
kind: Runtime
metadata:
  name: nodejs
spec:
  aliases: ["nodejs*"]
  image: node:22-slim
  suffix: .js
  depsFile: package.json
  prepare: [node, $(FUNC_SERVER_DIR)/prepare.mjs]
  command: [sh, $(FUNC_SERVER_DIR)/init.sh]
