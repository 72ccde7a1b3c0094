# Ten simulated hospitals. Install the consortium chart, in the same namespace, with its file of the same name.
simulation:
  hospitals: 10
storage: 2Gi
cacheStorage: 2Gi
resources:
  requests: {cpu: 100m, memory: 1Gi}
  limits: {memory: 3Gi}
