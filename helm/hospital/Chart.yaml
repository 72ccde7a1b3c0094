apiVersion: v2
name: fedbridge-hospital
description: One hospital's FedBridge node, with optional vLLM and Qdrant
type: application
version: 0.2.0
appVersion: 0.2.0
kubeVersion: ">=1.27.0-0"
