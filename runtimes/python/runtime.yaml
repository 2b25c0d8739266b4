apiVersion: flatplane.dev/v1alpha1
kind: Runtime
metadata:
  name: python
spec:
  aliases: ["python3*"]
  image: python:3.13-slim
  suffix: .py
  depsFile: requirements.txt
  prepare: [python3, -B, $(FUNC_SERVER_DIR)/prepare.py]
  command: [python3, -B, -u, $(FUNC_SERVER_DIR)/server.py]
