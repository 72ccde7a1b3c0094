apiVersion: v2
name: fedbridge-consortium
description: The consortium's side of FedBridge - its server, gateway and knowledge service
type: application
version: 0.2.0
appVersion: 0.2.0
kubeVersion: ">=1.27.0-0"
