{{- $values := .Values.knowledge }}
{{- $name := printf "%s-knowledge" .Release.Name }}
{{- $callers := list (include "fedbridge.peer" (list "from" (printf "%s-server" .Release.Name) 8703) | fromJson) }}
{{- if .Values.simulation.hospitals }}
{{- $callers = append $callers (include "fedbridge.peer" (list "from" (printf "%s-demo" .Release.Name) 8703) | fromJson) }}
{{- end }}
{{- $part := dict "root" . "name" $name "component" "knowledge" "port" 8703 "tls" true "callers" $callers "direct" list
  "settings" (dict "FEDBRIDGE_PUBLIC_URL" (printf "https://%s:8703" $name) "FEDBRIDGE_ENCODER" .Values.encoder) }}
{{- include "fedbridge.stateful" $part }}
      containers:
        - name: knowledge
          image: {{ include "fedbridge.image" (dict "root" . "image" "knowledge") | quote }}
          resources: {{ toJson $values.resources }}
          {{- include "fedbridge.serves" $part | nindent 10 }}
      volumes:
        - {name: cache, emptyDir: {}}
        {{- include "fedbridge.volumes" $part | nindent 8 }}
  volumeClaimTemplates:
    {{- include "fedbridge.claim" (dict "root" . "name" "data" "size" $values.storage) | nindent 4 }}
{{- include "fedbridge.surroundings" $part }}
