{{/*
The engines listen on the pod's loopback, so they need no key and nothing outside can reach them. Neither sees
the text of a stored case: Qdrant has one folder of the data volume, since its vectors are the hospital's data too.
*/}}

{{- define "hospital.vllm" -}}
{{- $values := .Values.vllm }}
{{- if lt (int $values.maxLoraRank) (add 64 (int .Values.rank)) }}
{{- fail "vllm.maxLoraRank: a personal adapter has the global adapter's rank, 64, plus this hospital's; raise it" }}
{{- end -}}
- name: vllm
  image: {{ $values.image | quote }}
  {{- /* The node creates this symlink once it has fetched the consortium's revision. */}}
  command: [sh, -c, 'until [ -e "$0" ]; do sleep 2; done; exec vllm serve "$0" "$@"', /cache/vllm/base]
  args:
    - --served-model-name=base
    - --host=127.0.0.1
    - --port=8000
    - --enable-lora
    - --max-lora-rank={{ $values.maxLoraRank }}
    - --max-loras=2
    - --max-model-len=8192
    - --max-num-seqs=16
    - --gpu-memory-utilization={{ $values.gpuMemoryUtilization }}
    {{- range $values.extraArgs }}
    - {{ . | quote }}
    {{- end }}
  env:
    {{- include "fedbridge.variables" (dict "VLLM_ALLOW_RUNTIME_LORA_UPDATING" "1" "VLLM_HOST_IP" "127.0.0.1"
      "VLLM_NO_USAGE_STATS" "1" "HF_HUB_OFFLINE" "1" "HOME" "/tmp" "USER" "fedbridge") | trim | nindent 4 }}
  resources: {{ include "hospital.resources" (list $values.resources .Values.gpu.resource 1) }}
  {{- include "fedbridge.container" . | nindent 2 }}
  {{- $healthy := list "python3" "-c" "import urllib.request as u; u.urlopen('http://127.0.0.1:8000/health')" | toJson }}
  startupProbe: {exec: {command: {{ $healthy }}}, timeoutSeconds: 10, periodSeconds: 15, failureThreshold: 480}
  livenessProbe: {exec: {command: {{ $healthy }}}, timeoutSeconds: 10, periodSeconds: 30}
  volumeMounts:
    - {name: cache, mountPath: /cache, readOnly: true}
    - {name: vllm-tmp, mountPath: /tmp}
    - {name: vllm-shm, mountPath: /dev/shm}
    {{- if .Values.models.existingClaim }}
    - {name: models, mountPath: /models, readOnly: true}
    {{- end }}
{{- end }}

{{- define "hospital.qdrant" -}}
- name: qdrant
  image: {{ .Values.qdrant.image | quote }}
  env:
    {{- include "fedbridge.variables" (dict "QDRANT__SERVICE__HOST" "127.0.0.1" "QDRANT__TELEMETRY_DISABLED" "true"
      "QDRANT__STORAGE__STORAGE_PATH" "/qdrant/storage/points" "QDRANT__STORAGE__SNAPSHOTS_PATH" "/qdrant/storage/snapshots"
      "QDRANT_INIT_FILE_PATH" "/qdrant/storage/initialized") | trim | nindent 4 }}
  resources: {{ toJson .Values.qdrant.resources }}
  {{- include "fedbridge.container" . | nindent 2 }}
  volumeMounts: [{name: data, subPath: qdrant, mountPath: /qdrant/storage}]
{{- end }}
