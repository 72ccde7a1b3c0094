# Every hospital trains on one NVIDIA GPU, and the first three also get a vLLM and a Qdrant server of their own:
#   docker compose -f docker-compose.yml -f compose/gpu.yml up
# The engines share their hospital's network namespace and listen on its loopback, which no other container can reach.

x-cuda: &cuda
  image: ${REGISTRY:-localhost/fedbridge}/hospital-node:${TAG:-0.2.0}-cuda
x-gpu: &gpu
  deploy: {resources: {reservations: {devices: [{driver: nvidia, count: 1, capabilities: [gpu]}]}}}

x-trains: &trains
  <<: [*cuda, *gpu]
  environment: {FEDBRIDGE_DEVICE: cuda}

x-with-engines: &with-engines
  <<: *trains
  environment:
    FEDBRIDGE_DEVICE: cuda
    FEDBRIDGE_VLLM_URL: http://127.0.0.1:8000
    FEDBRIDGE_VLLM_FOLDER: /engine/vllm
    FEDBRIDGE_QDRANT_URL: http://127.0.0.1:6333

x-engine: &engine
  user: "10001:10001"
  read_only: true
  tmpfs: ["/tmp:exec"] # vLLM compiles kernels there.
  cap_drop: [ALL]
  security_opt: [no-new-privileges:true]
  init: true
  restart: unless-stopped

x-vllm: &vllm
  <<: [*engine, *gpu]
  image: vllm/vllm-openai:v0.36.0
  shm_size: 1gb
  # The node creates this symlink once it has the consortium's base model.
  entrypoint: [sh, -c, 'until [ -e "$$0" ]; do sleep 2; done; exec vllm serve "$$0" "$$@"', /engine/vllm/base]
  command:
    - --served-model-name=base
    - --host=127.0.0.1
    - --port=8000
    - --enable-lora
    - --max-lora-rank=128
    - --max-loras=2
    - --max-model-len=8192
    - --max-num-seqs=16
    # A fixed KV cache size, since vLLM's profiling would count other processes' GPU memory as its own.
    - --kv-cache-memory-bytes=1G
    - --gpu-memory-utilization=0.15
    - --enforce-eager
  environment:
    VLLM_ALLOW_RUNTIME_LORA_UPDATING: "1"
    VLLM_HOST_IP: 127.0.0.1
    VLLM_NO_USAGE_STATS: "1"
    HF_HUB_OFFLINE: "1"
    HOME: /tmp
    USER: fedbridge

x-qdrant: &qdrant
  <<: *engine
  image: qdrant/qdrant:v1.20.2-unprivileged
  environment:
    QDRANT__SERVICE__HOST: 127.0.0.1
    QDRANT__STORAGE__STORAGE_PATH: /engine/qdrant/storage
    QDRANT__STORAGE__SNAPSHOTS_PATH: /engine/qdrant/snapshots
    QDRANT__TELEMETRY_DISABLED: "true"
    QDRANT_INIT_FILE_PATH: /tmp/initialized

services:
  setup: {<<: *cuda, build: {args: {TORCH: cuda}}}
  invite: *cuda
  demo: *cuda

  hospital-1: {<<: *with-engines, volumes: [engine-1:/engine]}
  vllm-1: {<<: *vllm, network_mode: "service:hospital-1", volumes: [engine-1:/engine:ro, "${MODELS:-models}:/models:ro"]}
  qdrant-1: {<<: *qdrant, network_mode: "service:hospital-1", volumes: [engine-1:/engine]}

  hospital-2: {<<: *with-engines, volumes: [engine-2:/engine]}
  vllm-2: {<<: *vllm, network_mode: "service:hospital-2", volumes: [engine-2:/engine:ro, "${MODELS:-models}:/models:ro"]}
  qdrant-2: {<<: *qdrant, network_mode: "service:hospital-2", volumes: [engine-2:/engine]}

  hospital-3: {<<: *with-engines, volumes: [engine-3:/engine]}
  vllm-3: {<<: *vllm, network_mode: "service:hospital-3", volumes: [engine-3:/engine:ro, "${MODELS:-models}:/models:ro"]}
  qdrant-3: {<<: *qdrant, network_mode: "service:hospital-3", volumes: [engine-3:/engine]}

  hospital-4: *trains
  hospital-5: *trains
  hospital-6: *trains
  hospital-7: *trains
  hospital-8: *trains
  hospital-9: *trains
  hospital-10: *trains

volumes:
  engine-1:
  engine-2:
  engine-3:
