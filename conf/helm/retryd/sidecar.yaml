# Values for retryd beside a consumer, with topics of their own. Needs Kubernetes 1.29 or later.
# The pods' sidecars form one group, so any of them delivers what a deleted pod left waiting.

consumer:
  containers:
    # Your consumer. It talks to Kafka only, with the prefix below in its client library.
    - name: billing
      image: billing:1
      securityContext:
        allowPrivilegeEscalation: false
        capabilities: { drop: [ALL] }

config:
  kafka:
    bootstrap.servers: kafka:9092
  retry:
    prefix: billing-retry

storeMiB: 512
resources:
  requests: { cpu: 20m, memory: 64Mi }

# The consumer's time to stop, plus [retry] drain_timeout.
terminationGracePeriodSeconds: 45
