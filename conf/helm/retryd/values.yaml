# retryd as a service of its own. The replicas share the partitions, and take over from each other
# with an empty disk, so there is no persistent volume.

image:
  repository: retryd
  tag: "" # The chart's appVersion.
  pullPolicy: IfNotPresent
imagePullSecrets: []
replicas: 2

# retryd.ini, by section and key. Only bootstrap.servers is required. A change restarts the pods.
#   kafka:
#     bootstrap.servers: kafka:9092
#   target:orders:
#     rate: 500/s
config:
  kafka: {}

# The container's variables. A password comes this way, and config refuses it:
#   - name: RETRYD_KAFKA_SASL_PASSWORD
#     valueFrom:
#       secretKeyRef: { name: kafka-login, key: password }
env: []

# The Secret whose key "tokens" is the token file of the API and the dashboard.
tokensSecret: retryd-tokens

# More Secrets, such as certificates. Each of their keys is a file in /etc/retryd.
fileSecrets: []

# [store] max_size. The volume and the request for ephemeral storage follow from it.
storeMiB: 4096

# The limit leaves room for large compressed records.
resources:
  requests: { cpu: 100m, memory: 128Mi }
  limits: { memory: 384Mi }

# Longer than [retry] drain_timeout.
terminationGracePeriodSeconds: 30

serviceAccount:
  name: "" # An existing one. Otherwise the chart makes one, with these annotations.
  annotations: {} # For MSK from EKS: eks.amazonaws.com/role-arn

podAnnotations:
  prometheus.io/scrape: "true"
  prometheus.io/port: "8480"
podLabels: {}
nodeSelector: {}
tolerations: []
affinity: {}

# With containers of your own, retryd is their sidecar: see sidecar.yaml.
consumer:
  containers: []
  volumes: []
