{{- if not .Values.consumer.containers }}
apiVersion: v1
kind: Service
metadata:
  name: {{ include "retryd.name" . | quote }}
  labels: {{- include "retryd.labels" . | nindent 4 }}
spec:
  selector: {{- include "retryd.labels" . | nindent 4 }}
  sessionAffinity: ClientIP
  ports:
    - { name: http, port: 8480, targetPort: retryd }
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ include "retryd.name" . | quote }}
  labels: {{- include "retryd.labels" . | nindent 4 }}
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {{- include "retryd.labels" . | nindent 6 }}
{{- end }}
