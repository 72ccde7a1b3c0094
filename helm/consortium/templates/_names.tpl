{{/* The services, which reach each other without the proxy, as JSON. */}}
{{- define "consortium.hosts" -}}
{{ list (printf "%s-server" .Release.Name) (printf "%s-knowledge" .Release.Name) (printf "%s-gateway" .Release.Name) | toJson }}
{{- end }}

{{/* The one address that hospitals connect to. */}}
{{- define "consortium.serverUrl" -}}
{{- if and .Values.server.ingress.host .Values.server.publicUrl }}
{{- fail "server.publicUrl: leave it empty, since server.ingress.host gives the address" }}
{{- else if .Values.server.ingress.host }}https://{{ .Values.server.ingress.host }}
{{- else }}{{ .Values.server.publicUrl | default (printf "https://%s-server.%s.svc:8701" .Release.Name .Release.Namespace) }}
{{- end }}
{{- end }}
