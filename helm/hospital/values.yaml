# Required: a Secret whose key "invitation" holds what `fedbridge hospitals invite` printed.
invitationSecret: ""
# The server's URL, if it differs from the invitation's.
serverUrl: ""

# Makes this hospital a specialist, to which the gateway sends questions like its cases.
specialty: ""
# The number in the emergency notice, such as "112". Empty: "your local emergency number".
emergencyNumber: ""
# The rank of this hospital's own adapter.
rank: 16
# The frozen model's precision in training: auto, int8, bf16, fp32 or nf4.
precision: auto

# Site policy, which the server can't override. See docs/federation.md.
policy:
  # Empty: any.
  allowedModels: []
  allowedStrategies: [ff-lora, fedit]
  maxRank: 64
  # Such as "22:00-06:00 Europe/Oslo". Empty: at any time.
  trainingHours: ""
  minCases: 10
  minQuorum: 3

# For this hospital's own staff. Without a host, the node is reached by `kubectl port-forward`.
ingress:
  host: ""
  className: ""
  # Empty: RELEASE-node-tls.
  tlsSecret: ""
  annotations:
    nginx.ingress.kubernetes.io/proxy-buffering: "off"
    nginx.ingress.kubernetes.io/proxy-body-size: 64m
    nginx.ingress.kubernetes.io/proxy-read-timeout: "600"

# Single sign-on by OpenID Connect. See docs/sign-in.md.
oidc:
  issuer: ""
  clientId: ""
  # A Secret whose key "client-secret" holds the client's. Empty: a public client.
  clientSecret: ""
  # The groups whose members have each role.
  roles: {clinician: [], administrator: []}
  scopes: openid email profile
  nameClaim: email
  groupsClaim: groups
# How long staff stay signed in.
sessionMinutes: 480

# For cases, indexes and adapters; and for downloaded and converted models.
storage: 20Gi
cacheStorage: 10Gi
resources:
  requests: {cpu: "1", memory: 2Gi}
  limits: {memory: 6Gi}

gpu:
  # 1: train on a GPU, with the CUDA image. The node refuses to start if it finds none.
  count: 0
  resource: nvidia.com/gpu
  runtimeClassName: ""

# Answer with vLLM, which asks for a GPU of its own.
vllm:
  enabled: false
  image: vllm/vllm-openai:v0.36.0
  # At least 64 + rank.
  maxLoraRank: 128
  gpuMemoryUtilization: 0.9
  extraArgs: []
  resources:
    requests: {cpu: "2", memory: 16Gi}
    limits: {memory: 32Gi}

# Search in a Qdrant server, instead of the embedded index.
qdrant:
  enabled: false
  image: qdrant/qdrant:v1.20.2-unprivileged
  resources:
    requests: {cpu: 500m, memory: 2Gi}
    limits: {memory: 8Gi}

# Instead of one real hospital, this many simulated ones, in the namespace of the release named here.
simulation:
  hospitals: 0
  consortium: fedbridge

image:
  # The registry given to `make push`.
  registry: localhost/fedbridge
  # Empty: the chart's appVersion.
  tag: ""
  # To pin an image, such as "sha256:...".
  digests: {hospital-node: ""}
  pullPolicy: IfNotPresent
  pullSecrets: []

models:
  # A Secret whose key "token" is a Hugging Face token, for gated models.
  tokenSecret: ""
  # A mirror of the hub.
  mirror: ""
  # A claim that contains a directory from `fedbridge models fetch`. With it, nothing is downloaded.
  existingClaim: ""

proxy:
  # For outbound HTTPS, with its port, such as "http://proxy.example.org:3128".
  url: ""
  except: []

# A ConfigMap whose key "ca.pem" holds every certificate authority to trust for outbound TLS, such as a re-signing proxy's.
caBundleConfigMap: ""

# A Job creates the Secrets that are missing. Without it, create them yourself; see docs/kubernetes.md.
createCredentials: true

networkPolicy:
  enabled: true
  # Allowed ingress sources, as NetworkPolicy peers.
  ingressController:
    - namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: ingress-nginx}}
  prometheus:
    - namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: monitoring}}
  # Allowed egress destinations, besides DNS and the proxy, as NetworkPolicy rules.
  egress:
    - ports: [{port: 443}, {port: 8701}]

# Needs the Prometheus Operator.
serviceMonitor:
  enabled: false
  labels: {}

# Empty: the cluster's default.
storageClass: ""
# 0 leaves the user and the group to the platform, as OpenShift requires.
userId: 10001
nodeSelector: {}
tolerations: []
