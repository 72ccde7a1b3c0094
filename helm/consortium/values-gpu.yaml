# For hospitals that have GPUs. The consortium's own services need none.
baseModel: Qwen/Qwen3-8B
server:
  storage: 100Gi
  resources:
    requests: {cpu: "2", memory: 4Gi}
    limits: {memory: 16Gi}
