# A function's Pod with one of each thing that the node honours. The test fills in the capitals.
containers:
  - name: package-runtime
    args: ["FLAG"]
    resources: {limits: {memory: 1Gi}}
    envFrom:
      - {prefix: FROM_, configMapRef: {name: paint}}
      - secretRef: {name: absent, optional: true}
    env:
      - {name: MARK, value: "UNIQUE"}
      - {name: WORD, valueFrom: {secretKeyRef: {name: login, key: word}}}
      - {name: WHERE, valueFrom: {fieldRef: {fieldPath: metadata.namespace}}}
      - {name: LINE, value: "$(WORD) $(FROM_colour) $$(MARK) $(WHERE)"}
    volumeMounts:
      - {name: login, mountPath: /login}
      - {name: paint, mountPath: /etc/colour, subPath: deep/colour}
      - {name: scratch, mountPath: /scratch}
volumes:
  - {name: login, secret: {secretName: login}}
  - {name: paint, configMap: {name: paint, items: [{key: colour, path: deep/colour}]}}
  - {name: scratch, emptyDir: {}}
