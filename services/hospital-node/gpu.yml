# Train on an NVIDIA GPU: docker compose -f docker-compose.yml -f gpu.yml up --detach
services:
  node:
    image: ${REGISTRY:-localhost/fedbridge}/hospital-node:${TAG:-0.2.0}-cuda
    build: {args: {TORCH: cuda}}
    environment: {FEDBRIDGE_DEVICE: cuda}
    deploy: {resources: {reservations: {devices: [{driver: nvidia, count: 1, capabilities: [gpu]}]}}}
