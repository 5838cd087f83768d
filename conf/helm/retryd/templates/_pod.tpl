{{- define "retryd.labels" -}}
app.kubernetes.io/name: retryd
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{/* As a subchart, it shares the release's name with its parent. */}}
{{- define "retryd.name" -}}
{{ contains "retryd" .Release.Name | ternary .Release.Name (printf "%s-retryd" .Release.Name) }}
{{- end }}

{{/* Above the store's size, for SQLite's log: a pod that passes it is evicted. */}}
{{- define "retryd.volumeMiB" -}}
{{ add .Values.storeMiB (max 512 (div .Values.storeMiB 4)) }}
{{- end }}

{{- define "retryd.container" -}}
{{- $volume := include "retryd.volumeMiB" . }}
{{- $storage := dict "requests" (dict "ephemeral-storage" (printf "%sMi" $volume))
  "limits" (dict "ephemeral-storage" (printf "%dMi" (add $volume 1024))) -}}
name: retryd
image: {{ printf "%s:%s" .Values.image.repository (.Values.image.tag | default .Chart.AppVersion) | quote }}
imagePullPolicy: {{ .Values.image.pullPolicy }}
args: [run, -c, /etc/retryd/retryd.ini]
env: {{ toJson .Values.env }}
ports:
  - { name: retryd, containerPort: 8480 }
# /healthz does not depend on the broker, so an outage there restarts nothing.
livenessProbe:
  httpGet: { path: /healthz, port: retryd }
  timeoutSeconds: 5
  failureThreshold: 6
{{- if .Values.consumer.containers }}
# With restartPolicy it runs for the pod's whole life: it starts first and stops last.
restartPolicy: Always
# No readiness probe: it would take the consumer out of service with retryd.
startupProbe:
  httpGet: { path: /healthz, port: retryd }
  periodSeconds: 1
  failureThreshold: 60
{{- else }}
readinessProbe:
  httpGet: { path: /readyz, port: retryd }
  periodSeconds: 5
  timeoutSeconds: 5
{{- end }}
resources: {{ merge (deepCopy .Values.resources) $storage | toJson }}
securityContext:
  readOnlyRootFilesystem: true
  allowPrivilegeEscalation: false
  capabilities: { drop: [ALL] }
volumeMounts:
  - { name: retryd-store, mountPath: /var/lib/retryd }
  - { name: retryd-config, mountPath: /etc/retryd, readOnly: true }
{{- end }}
