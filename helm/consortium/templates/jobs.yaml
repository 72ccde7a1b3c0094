{{- $prefix := printf "%s-" .Release.Name }}
{{- $secrets := include "consortium.hosts" . | fromJsonArray }}
{{- if .Values.createCredentials }}
{{- include "fedbridge.job" (dict "root" . "name" (printf "%scredentials" $prefix) "component" "credentials" "secrets" $secrets
  "image" (include "fedbridge.image" (dict "root" . "image" "gateway"))
  "command" (list "fedbridge" "credentials" "consortium" "--prefix" $prefix)) }}
{{- end }}
{{- with .Values.simulation.hospitals }}
{{- if or $.Values.server.ingress.host $.Values.server.publicUrl }}
{{- fail "simulation.hospitals: a simulation stays inside the cluster, so leave server.ingress.host and server.publicUrl empty" }}
{{- end }}
{{- $secrets = append $secrets (printf "%sdemo" $prefix) }}
{{- range until (int .) }}{{ $secrets = append $secrets (printf "%shospital-%d" $prefix (add1 .)) }}{{ end }}
{{- include "fedbridge.job" (dict "root" $ "name" (printf "%sdemo" $prefix) "component" "demo" "secrets" $secrets
  "image" (include "fedbridge.image" (dict "root" $ "image" "hospital-node"))
  "command" (list "fedbridge" "simulation" "run" "--prefix" $prefix "--hospitals" (toString .) "--rounds" (toString $.Values.simulation.rounds))) }}
{{- end }}
