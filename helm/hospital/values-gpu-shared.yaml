# After values-gpu.yaml: the trainer and vLLM share one GPU of 48 GB or more.
# Kubernetes gives two containers one GPU only if NVIDIA's device plugin time-slices it into two or more. If the plugin
# renames the slices, set gpu.resource to nvidia.com/gpu.shared.
vllm:
  gpuMemoryUtilization: 0.5
  # A fixed KV cache size, since vLLM's profiling would count the trainer's GPU memory as its own.
  extraArgs: [--kv-cache-memory-bytes=4G]
