# Generated from the charts by `make manifests`. Change it with a kustomize overlay.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
- consortium.yaml
- hospital.yaml
