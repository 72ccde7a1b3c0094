{{/* The node's image. On a GPU it is the CUDA variant. */}}
{{- define "hospital.image" -}}
{{ include "fedbridge.image" (dict "root" . "image" "hospital-node" "suffix" (ternary "-cuda" "" (gt (int .Values.gpu.count) 0))) }}
{{- end }}

{{/* Takes a list: resources, the GPU resource's name, and how many. */}}
{{- define "hospital.resources" -}}
{{- $resources := deepCopy (first .) }}
{{- if last . }}{{ $resources = merge $resources (dict "limits" (dict (index . 1) (last .))) }}{{ end }}
{{- toJson $resources }}
{{- end }}

{{/* One node, with its engines. Takes a part with settings, and perhaps secretSettings, ingress, callers and calls. */}}
{{- define "hospital.node" -}}
{{- $values := .root.Values }}
{{- $_ := merge . (dict "component" "hospital" "port" 8704) }}
{{- $_ = merge .settings (dict "FEDBRIDGE_DEVICE" (ternary "cuda" "cpu" (gt (int $values.gpu.count) 0)) "FEDBRIDGE_PRECISION" $values.precision) }}
{{- $_ = set .settings "FEDBRIDGE_EMERGENCY_NUMBER" $values.emergencyNumber }}
{{- if $values.caBundleConfigMap }}{{ $_ = set .settings "FEDBRIDGE_CA_BUNDLE" "/trust/ca.pem" }}{{ end }}
{{- if $values.qdrant.enabled }}{{ $_ = set .settings "FEDBRIDGE_QDRANT_URL" "http://127.0.0.1:6333" }}{{ end }}
{{- if $values.vllm.enabled }}
{{- $_ = merge .settings (dict "FEDBRIDGE_VLLM_URL" "http://127.0.0.1:8000" "FEDBRIDGE_VLLM_FOLDER" "/cache/vllm") }}
{{- end }}
---
{{ include "fedbridge.stateful" . }}
      {{- with $values.gpu.runtimeClassName }}
      runtimeClassName: {{ . | quote }}
      {{- end }}
      containers:
        - name: node
          image: {{ include "hospital.image" .root | quote }}
          resources: {{ include "hospital.resources" (list $values.resources $values.gpu.resource $values.gpu.count) }}
          {{- include "fedbridge.serves" . | nindent 10 }}
        {{- if $values.vllm.enabled }}{{ include "hospital.vllm" .root | nindent 8 }}{{ end }}
        {{- if $values.qdrant.enabled }}{{ include "hospital.qdrant" .root | nindent 8 }}{{ end }}
      volumes:
        {{- include "fedbridge.volumes" . | nindent 8 }}
        {{- if $values.vllm.enabled }}
        - {name: vllm-tmp, emptyDir: {}}
        - {name: vllm-shm, emptyDir: {medium: Memory, sizeLimit: 2Gi}}
        {{- end }}
  volumeClaimTemplates:
    {{- include "fedbridge.claim" (dict "root" .root "name" "data" "size" $values.storage) | nindent 4 }}
    {{- include "fedbridge.claim" (dict "root" .root "name" "cache" "size" $values.cacheStorage) | nindent 4 }}
{{- include "fedbridge.surroundings" . }}
{{- end }}
