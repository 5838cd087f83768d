# retryd as a service of its own. The replicas share the partitions, and take over from each other
# with an empty disk, so there is no persistent volume.
#
# Set the image and the brokers, and make the tokens first:
#   kubectl create secret generic retryd-tokens --from-literal=tokens="admin $(openssl rand -hex 24)"
apiVersion: apps/v1
kind: Deployment
metadata:
  name: retryd
  labels:
    app.kubernetes.io/name: retryd
spec:
  replicas: 2
  selector:
    matchLabels:
      app.kubernetes.io/name: retryd
  template:
    metadata:
      labels:
        app.kubernetes.io/name: retryd
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "8480"
    spec:
      automountServiceAccountToken: false
      # A Service named retryd-kafka would otherwise add variables that read as settings.
      enableServiceLinks: false
      # Longer than [retry] drain_timeout.
      terminationGracePeriodSeconds: 30
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: retryd
      containers:
        - name: retryd
          image: retryd:0.1.0
          env:
            - { name: RETRYD_KAFKA_BOOTSTRAP_SERVERS, value: "kafka:9092" }
            - { name: RETRYD_STORE_MAX_SIZE, value: 4GiB }
            - { name: RETRYD_HTTP_LISTEN, value: "0.0.0.0:8480" }
            - { name: RETRYD_HTTP_TOKEN_FILE, value: /etc/retryd/tokens }
          ports:
            - { name: retryd, containerPort: 8480 }
          # /healthz does not depend on the broker, so an outage there restarts nothing.
          livenessProbe:
            httpGet: { path: /healthz, port: retryd }
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: { path: /readyz, port: retryd }
            periodSeconds: 5
            timeoutSeconds: 5
          resources:
            requests: { cpu: 100m, memory: 128Mi, ephemeral-storage: 5Gi }
            limits: { memory: 384Mi, ephemeral-storage: 6Gi }
          securityContext:
            runAsNonRoot: true
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: { drop: [ALL] }
            seccompProfile: { type: RuntimeDefault }
          volumeMounts:
            - { name: retryd-store, mountPath: /var/lib/retryd }
            - { name: retryd-tokens, mountPath: /etc/retryd, readOnly: true }
      volumes:
        # Above RETRYD_STORE_MAX_SIZE, for SQLite's log: a pod that passes it is evicted.
        - name: retryd-store
          emptyDir: { sizeLimit: 5Gi }
        - name: retryd-tokens
          secret: { secretName: retryd-tokens }
---
apiVersion: v1
kind: Service
metadata:
  name: retryd
  labels:
    app.kubernetes.io/name: retryd
spec:
  selector:
    app.kubernetes.io/name: retryd
  # Waiting records and jobs are each replica's own, so a dashboard should stay with one.
  sessionAffinity: ClientIP
  ports:
    - { name: http, port: 8480, targetPort: retryd }
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: retryd
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: retryd
