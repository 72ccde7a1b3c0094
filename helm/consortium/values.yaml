# Both are fixed at first start, since every adapter and every stored vector depends on them.
baseModel: HuggingFaceTB/SmolLM2-135M-Instruct
encoder: Xenova/all-MiniLM-L6-v2

server:
  # The one address that hospitals connect to. The Ingress terminates their TLS, and must use HTTPS and WebSocket to the server.
  # The console is there too. Without a host, it is reached by `kubectl port-forward`.
  ingress:
    host: ""
    className: ""
    # Empty: RELEASE-server-tls.
    tlsSecret: ""
    annotations:
      nginx.ingress.kubernetes.io/backend-protocol: HTTPS
      nginx.ingress.kubernetes.io/proxy-body-size: 64m
      nginx.ingress.kubernetes.io/proxy-read-timeout: "600"
  # Without an Ingress: hospitals reach the server's own TLS at publicUrl, through a load balancer on port 443.
  publicUrl: ""
  loadBalancer:
    enabled: false
    annotations: {}
  storage: 20Gi
  resources:
    requests: {cpu: 250m, memory: 1Gi}
    limits: {memory: 4Gi}

gateway:
  replicas: 2
  # The number in the emergency notice, such as "112". Empty: "your local emergency number".
  emergencyNumber: ""
  # Without a host, it is reached by `kubectl port-forward`.
  ingress:
    host: ""
    className: ""
    tlsSecret: ""
    annotations:
      nginx.ingress.kubernetes.io/proxy-buffering: "off"
      nginx.ingress.kubernetes.io/proxy-read-timeout: "300"
  resources:
    requests: {cpu: 100m, memory: 512Mi}
    limits: {memory: 1Gi}

knowledge:
  storage: 10Gi
  resources:
    requests: {cpu: 500m, memory: 1Gi}
    limits: {memory: 4Gi}

# Single sign-on by OpenID Connect. See docs/sign-in.md.
oidc:
  issuer: ""
  clientId: ""
  # A Secret whose key "client-secret" holds the client's. Empty: a public client.
  clientSecret: ""
  # The groups whose members have each role.
  roles: {operator: []}
  scopes: openid email profile
  nameClaim: email
  groupsClaim: groups
# How long staff stay signed in.
sessionMinutes: 480

# A Job that invites, loads and trains this many simulated hospitals. See values-simulation.yaml.
simulation:
  hospitals: 0
  rounds: 2

image:
  # The registry given to `make push`.
  registry: localhost/fedbridge
  # Empty: the chart's appVersion.
  tag: ""
  # To pin an image, such as "sha256:...".
  digests: {server: "", gateway: "", knowledge: "", hospital-node: ""}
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
    - ports: [{port: 443}]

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
