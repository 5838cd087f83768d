apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "retryd.name" . | quote }}
  labels: {{- include "retryd.labels" . | nindent 4 }}
data: {{- dict "retryd.ini" (include "retryd.ini" .) | toYaml | nindent 2 }}
