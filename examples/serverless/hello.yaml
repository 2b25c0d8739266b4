apiVersion: kubeless.io/v1beta1
kind: Function
metadata:
  name: hello
spec:
  runtime: python3.13
  handler: hello.greet
  function: |
    def greet(event, context):
        return f"Hello, {event['data']['name']}"
  # A key that the Bundle `standard` claims.
  podDisruptionBudget:
    maxUnavailable: 1
