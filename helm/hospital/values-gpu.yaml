# An 8B model on two GPUs of 24 GB or more: one trains, and vLLM answers on the other.
precision: nf4
gpu:
  count: 1
vllm:
  enabled: true
qdrant:
  enabled: true
storage: 100Gi
cacheStorage: 50Gi
resources:
  requests: {cpu: "2", memory: 8Gi}
  limits: {memory: 24Gi}
tolerations:
  - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
