# Two ways to call the function of hello.yaml.
apiVersion: kubeless.io/v1beta1
kind: HTTPTrigger
metadata:
  name: hello
spec:
  function-name: hello
  gateway: nginx
  host-name: hello.example.com
  path: greet
---
apiVersion: kubeless.io/v1beta1
kind: CronJobTrigger
metadata:
  name: good-morning
spec:
  function-name: hello
  schedule: 0 8 * * *
  timeZone: Europe/Paris
  payload:
    name: Paris
  override:
    spec:
      concurrencyPolicy: Forbid
