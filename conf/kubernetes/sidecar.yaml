# retryd beside a consumer, with topics of their own. Needs Kubernetes 1.29 or later.
# The pods' sidecars form one group, so any of them delivers what a deleted pod left waiting.
#
# Set the images, the brokers and the prefix, and make the tokens first:
#   kubectl create secret generic retryd-tokens --from-literal=tokens="admin $(openssl rand -hex 24)"
apiVersion: apps/v1
kind: Deployment
metadata:
  name: billing
spec:
  replicas: 2
  selector:
    matchLabels:
      app.kubernetes.io/name: billing
  template:
    metadata:
      labels:
        app.kubernetes.io/name: billing
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "8480"
    spec:
      enableServiceLinks: false
      # The consumer's time to stop, plus [retry] drain_timeout.
      terminationGracePeriodSeconds: 45
      securityContext:
        runAsNonRoot: true
        seccompProfile: { type: RuntimeDefault }
      containers:
        # Your consumer. It talks to Kafka only, with the prefix below in its client library.
        - name: billing
          image: billing:1
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: { drop: [ALL] }
      initContainers:
        # With restartPolicy it runs for the pod's whole life: it starts first and stops last.
        - name: retryd
          restartPolicy: Always
          image: retryd:0.1.0
          env:
            - { name: RETRYD_KAFKA_BOOTSTRAP_SERVERS, value: "kafka:9092" }
            - { name: RETRYD_RETRY_PREFIX, value: billing-retry }
            - { name: RETRYD_STORE_MAX_SIZE, value: 512MiB }
            - { name: RETRYD_HTTP_LISTEN, value: "0.0.0.0:8480" }
            - { name: RETRYD_HTTP_TOKEN_FILE, value: /etc/retryd/tokens }
          ports:
            - { name: retryd, containerPort: 8480 }
          # No readiness probe: it would take the consumer out of service with retryd.
          startupProbe:
            httpGet: { path: /healthz, port: retryd }
            periodSeconds: 1
            failureThreshold: 60
          livenessProbe:
            httpGet: { path: /healthz, port: retryd }
            timeoutSeconds: 5
            failureThreshold: 6
          resources:
            requests: { cpu: 20m, memory: 64Mi, ephemeral-storage: 1Gi }
            limits: { memory: 384Mi }
          securityContext:
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: retryd-store, mountPath: /var/lib/retryd }
            - { name: retryd-tokens, mountPath: /etc/retryd, readOnly: true }
      volumes:
        # Above RETRYD_STORE_MAX_SIZE, for SQLite's log: a pod that passes it is evicted.
        - name: retryd-store
          emptyDir: { sizeLimit: 1Gi }
        - name: retryd-tokens
          secret: { secretName: retryd-tokens }
