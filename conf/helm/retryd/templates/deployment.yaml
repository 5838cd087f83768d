apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ include "retryd.name" . | quote }}
  labels: {{- include "retryd.labels" . | nindent 4 }}
spec:
  replicas: {{ .Values.replicas }}
  selector:
    matchLabels: {{- include "retryd.labels" . | nindent 6 }}
  template:
    metadata:
      labels: {{ merge (include "retryd.labels" . | fromYaml) .Values.podLabels | toJson }}
      annotations: {{ merge (dict "checksum/config" (include "retryd.ini" . | sha256sum)) .Values.podAnnotations | toJson }}
    spec:
      serviceAccountName: {{ .Values.serviceAccount.name | default (include "retryd.name" .) | quote }}
      # A Service named retryd-kafka would otherwise add variables that read as settings.
      enableServiceLinks: false
      terminationGracePeriodSeconds: {{ .Values.terminationGracePeriodSeconds }}
      securityContext:
        runAsNonRoot: true
        seccompProfile: { type: RuntimeDefault }
      imagePullSecrets: {{ toJson .Values.imagePullSecrets }}
      nodeSelector: {{ toJson .Values.nodeSelector }}
      tolerations: {{ toJson .Values.tolerations }}
      affinity: {{ toJson .Values.affinity }}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {{- include "retryd.labels" . | nindent 14 }}
      {{- if .Values.consumer.containers }}
      containers: {{ toJson .Values.consumer.containers }}
      initContainers:
      {{- else }}
      automountServiceAccountToken: false
      containers:
      {{- end }}
        - {{- include "retryd.container" . | nindent 10 }}
      volumes:
        - name: retryd-store
          emptyDir: { sizeLimit: {{ include "retryd.volumeMiB" . }}Mi }
        - name: retryd-config
          projected:
            sources:
              - configMap: { name: {{ include "retryd.name" . | quote }} }
              - secret:
                  name: {{ .Values.tokensSecret | quote }}
                  items: [{ key: tokens, path: tokens }]
              {{- range .Values.fileSecrets }}
              - secret: { name: {{ quote . }} }
              {{- end }}
        {{- range .Values.consumer.volumes }}
        - {{ toJson . }}
        {{- end }}
