{{/* The names that retryd takes for secrets, as keys or as variables. */}}
{{- define "retryd.secretName" -}}
(?i)password|passphrase|secret|key.pem|(jaas|oauthbearer).config|^(AWS_SESSION|RETRYD)_TOKEN$
{{- end }}

{{/* A value, so that retryd reads back exactly it. Takes the value and its place. */}}
{{- define "retryd.iniValue" -}}
{{- if not (kindIs "string" .value) -}}
  {{ toJson .value }}
{{- else if regexMatch "[\\x00-\\x08\\x0a-\\x1f]" .value -}}
  {{ fail (printf "%s must be one line; put a certificate in fileSecrets" .place) }}
{{- else if not (regexMatch "^[\\s\"';#]|\\s[;#]|\\s$" .value) -}}
  {{ .value }}
{{- else if not (contains "\"" .value) -}}
  "{{ .value }}"
{{- else if not (contains "'" .value) -}}
  '{{ .value }}'
{{- else -}}
  {{ fail (printf "%s needs quotes in an ini file, and has both kinds; give it in env" .place) }}
{{- end }}
{{- end }}

{{- define "retryd.ini" -}}
{{- $own := dict
  "http" (dict "listen" "0.0.0.0:8480" "token_file" "/etc/retryd/tokens")
  "store" (dict "path" "/var/lib/retryd/retryd.db" "max_size" (printf "%dMiB" (int .Values.storeMiB))) }}
{{- range $section, $keys := .Values.config }}
  {{- range $key, $_ := $keys }}
    {{- if dig $section $key "" $own }}
      {{- fail (printf "the chart sets config.%s.%s itself; see storeMiB and tokensSecret" $section $key) }}
    {{- else if regexMatch (include "retryd.secretName" $) $key }}
      {{- fail (printf "config.%s.%s is a secret; give it in env, with valueFrom" $section $key) }}
    {{- end }}
  {{- end }}
{{- end }}
{{- $hasBrokers := dig "kafka" "bootstrap.servers" "" .Values.config }}
{{- range .Values.env }}
  {{- $hasBrokers = or $hasBrokers (eq .name "RETRYD_KAFKA_BOOTSTRAP_SERVERS") }}
  {{- if and .value (regexMatch (include "retryd.secretName" $) .name) }}
    {{- fail (printf "%s is a secret; give it with valueFrom" .name) }}
  {{- end }}
{{- end }}
{{- if not $hasBrokers }}
  {{- fail "set bootstrap.servers under config.kafka" }}
{{- end }}
{{- range $section, $keys := merge (deepCopy .Values.config) $own -}}
[{{ $section }}]
{{ range $key, $value := $keys -}}
{{ $key }} = {{ include "retryd.iniValue" (dict "value" $value "place" (printf "config.%s.%s" $section $key)) }}
{{ end }}
{{- end }}
{{- end }}
