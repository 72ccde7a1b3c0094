{{- /* The consortium's demo Job gives each of these a Secret with its invitation, rank and specialty. */}}
{{- $consortium := .Values.simulation.consortium }}
{{- range until (int .Values.simulation.hospitals) }}
{{- include "hospital.node" (dict "root" $ "name" (printf "%s-hospital-%d" $consortium (add1 .)) "tls" true
  "settings" (dict "FEDBRIDGE_CONFIG" "/credentials/config.toml")
  "direct" (list (printf "%s-server" $consortium))
  "callers" (list (include "fedbridge.peer" (list "from" (printf "%s-demo" $consortium) 8704) | fromJson))) }}
{{- end }}
