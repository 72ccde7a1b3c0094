{{- $values := .Values.gateway }}
{{- $callers := list }}
{{- if .Values.simulation.hospitals }}
{{- $callers = append $callers (include "fedbridge.peer" (list "from" (printf "%s-demo" .Release.Name) 8700) | fromJson) }}
{{- end }}
{{- $part := dict "root" . "name" (printf "%s-gateway" .Release.Name) "component" "gateway" "port" 8700 "tls" false
  "ingress" $values.ingress
  "direct" (include "consortium.hosts" . | fromJsonArray)
  "settings" (dict
    "FEDBRIDGE_PUBLIC_URL" (ternary "http://127.0.0.1:8700" (printf "https://%s" $values.ingress.host) (empty $values.ingress.host))
    "FEDBRIDGE_BEHIND_INGRESS" (not (empty $values.ingress.host))
    "FEDBRIDGE_EMERGENCY_NUMBER" $values.emergencyNumber
    "FEDBRIDGE_SERVER_ACCESS" "/credentials/server.json")
  "callers" $callers
  "calls" (list (include "fedbridge.peer" (list "to" (printf "%s-server" .Release.Name) 8702) | fromJson)) -}}
apiVersion: apps/v1
kind: Deployment
{{ include "fedbridge.metadata" $part }}
spec:
  replicas: {{ $values.replicas }}
  {{- include "fedbridge.podTemplate" $part | nindent 2 }}
      containers:
        - name: gateway
          image: {{ include "fedbridge.image" (dict "root" . "image" "gateway") | quote }}
          resources: {{ toJson $values.resources }}
          lifecycle: {preStop: {exec: {command: [sleep, "5"]}}} {{- /* Until no new question is routed here. */}}
          {{- include "fedbridge.serves" $part | nindent 10 }}
      volumes:
        - {name: data, emptyDir: {}}
        - {name: cache, emptyDir: {}}
        {{- include "fedbridge.volumes" $part | nindent 8 }}
{{- include "fedbridge.surroundings" $part }}
