{{- $values := .Values.server }}
{{- $name := printf "%s-server" .Release.Name }}
{{- $part := dict "root" . "name" $name "component" "server" "port" 8701 "relayPort" 8702 "tls" true "hasStaff" true
  "ingress" $values.ingress
  "direct" (include "consortium.hosts" . | fromJsonArray)
  "settings" (dict
    "FEDBRIDGE_PUBLIC_URL" (include "consortium.serverUrl" .)
    "FEDBRIDGE_BEHIND_INGRESS" (not (empty $values.ingress.host))
    "FEDBRIDGE_PAGES_PORT" (ternary 8705 "" (empty $values.ingress.host))
    "FEDBRIDGE_PAGES_URL" (ternary "http://127.0.0.1:8705" "" (empty $values.ingress.host))
    "FEDBRIDGE_RELAY_HOSTNAME" $name
    "FEDBRIDGE_KNOWLEDGE_ACCESS" "/credentials/knowledge.json"
    "FEDBRIDGE_BASE_MODEL" .Values.baseModel)
  "callers" (list
    (dict "ports" (list (dict "port" 8701)))
    (include "fedbridge.peer" (list "from" (printf "%s-gateway" .Release.Name) 8702) | fromJson))
  "calls" (list (include "fedbridge.peer" (list "to" (printf "%s-knowledge" .Release.Name) 8703) | fromJson)) }}
{{- include "fedbridge.stateful" $part }}
      containers:
        - name: server
          image: {{ include "fedbridge.image" (dict "root" . "image" "server") | quote }}
          resources: {{ toJson $values.resources }}
          {{- include "fedbridge.serves" $part | nindent 10 }}
      volumes:
        - {name: cache, emptyDir: {}}
        {{- include "fedbridge.volumes" $part | nindent 8 }}
  volumeClaimTemplates:
    {{- include "fedbridge.claim" (dict "root" . "name" "data" "size" $values.storage) | nindent 4 }}
{{- include "fedbridge.surroundings" $part }}
{{- if $values.loadBalancer.enabled }}
{{- if not $values.publicUrl }}{{ fail "server.publicUrl: a load balancer needs the address that hospitals will dial" }}{{ end }}
---
apiVersion: v1
kind: Service
{{ include "fedbridge.metadata" (dict "root" . "name" (printf "%s-public" $name) "component" "server") }}
  annotations: {{ toJson $values.loadBalancer.annotations }}
spec:
  type: LoadBalancer
  selector:
    {{- include "fedbridge.selector" $part | nindent 4 }}
  ports: [{name: api, port: 443, targetPort: api}]
{{- end }}
