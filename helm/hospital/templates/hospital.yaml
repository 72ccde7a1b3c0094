{{- if not .Values.simulation.hospitals }}
{{- if not .Values.invitationSecret }}
{{- fail "invitationSecret: name a Secret whose key 'invitation' holds what 'fedbridge hospitals invite' printed" }}
{{- end }}
{{- $name := printf "%s-node" .Release.Name }}
{{- $host := .Values.ingress.host }}
{{- /* Optional, so that the Secret can be deleted once the node has joined. */}}
{{- $invitation := dict "name" .Values.invitationSecret "key" "invitation" "optional" true }}
{{- include "hospital.node" (dict "root" . "name" $name "tls" false "hasStaff" true "ingress" .Values.ingress "direct" list
  "settings" (dict
    "FEDBRIDGE_PUBLIC_URL" (ternary "http://127.0.0.1:8704" (printf "https://%s" $host) (empty $host))
    "FEDBRIDGE_BEHIND_INGRESS" (not (empty $host))
    "FEDBRIDGE_SERVER_URL" .Values.serverUrl
    "FEDBRIDGE_SPECIALTY" .Values.specialty
    "FEDBRIDGE_ALLOWED_MODELS" (toJson .Values.policy.allowedModels)
    "FEDBRIDGE_ALLOWED_STRATEGIES" (toJson .Values.policy.allowedStrategies)
    "FEDBRIDGE_MAX_RANK" .Values.policy.maxRank
    "FEDBRIDGE_TRAINING_HOURS" .Values.policy.trainingHours
    "FEDBRIDGE_MIN_CASES" .Values.policy.minCases
    "FEDBRIDGE_MIN_QUORUM" .Values.policy.minQuorum
    "FEDBRIDGE_RANK" .Values.rank)
  "secretSettings" (list (dict "name" "FEDBRIDGE_INVITATION" "valueFrom" (dict "secretKeyRef" $invitation)))) }}
{{- if .Values.createCredentials }}
{{- include "fedbridge.job" (dict "root" . "name" (printf "%s-credentials" $name) "component" "credentials" "secrets" (list $name)
  "image" (include "hospital.image" .) "command" (list "fedbridge" "credentials" "hospital" $name)) }}
{{- end }}
{{- end }}
