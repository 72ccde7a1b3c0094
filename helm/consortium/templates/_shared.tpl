{{/*
What both charts are made of. Edit the consortium's copy, and `make manifests` updates the hospital's.
Most templates take a "part": a dict of the chart's `root`, an object's `name`, and its `component`.
*/}}

{{- define "fedbridge.selector" -}}
app.kubernetes.io/name: {{ .name }}
app.kubernetes.io/instance: {{ .root.Release.Name }}
{{- end }}

{{- define "fedbridge.labels" -}}
{{ include "fedbridge.selector" . }}
app.kubernetes.io/component: {{ .component }}
app.kubernetes.io/part-of: fedbridge
app.kubernetes.io/version: {{ .root.Chart.AppVersion | quote }}
{{- end }}

{{- define "fedbridge.metadata" -}}
metadata:
  name: {{ .name }}
  namespace: {{ .root.Release.Namespace }}
  labels:
    {{- include "fedbridge.labels" . | nindent 4 }}
{{- end }}

{{/* Takes root, image (such as "server"), and optionally a suffix for the tag. */}}
{{- define "fedbridge.image" -}}
{{- $values := .root.Values.image -}}
{{ $values.registry }}/{{ .image }}:{{ $values.tag | default .root.Chart.AppVersion }}{{ .suffix }}
{{- with get $values.digests .image }}@{{ . }}{{ end }}
{{- end }}

{{/* The restricted Pod Security level. */}}
{{- define "fedbridge.pod" -}}
enableServiceLinks: false {{- /* They would define FEDBRIDGE_* variables that are not settings. */}}
securityContext:
  runAsNonRoot: true
  seccompProfile: {type: RuntimeDefault}
  {{- with .Values.userId }}
  runAsUser: {{ int . }}
  runAsGroup: {{ int . }}
  fsGroup: {{ int . }}
  {{- end }}
  fsGroupChangePolicy: OnRootMismatch
{{- with .Values.image.pullSecrets }}
imagePullSecrets:
  {{- range . }}
  - name: {{ . | quote }}
  {{- end }}
{{- end }}
{{- with .Values.nodeSelector }}
nodeSelector: {{ toJson . }}
{{- end }}
{{- with .Values.tolerations }}
tolerations: {{ toJson . }}
{{- end }}
{{- end }}

{{- define "fedbridge.container" -}}
imagePullPolicy: {{ .Values.image.pullPolicy }}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
{{- end }}

{{/* Takes a dict of variables, and omits those that are empty. */}}
{{- define "fedbridge.variables" -}}
{{- range $name, $value := . }}
{{- if $value }}
- {name: {{ $name }}, value: {{ $value | toString | quote }}}
{{- end }}
{{- end }}
{{- end }}

{{/* The variables with which staff sign in. Takes the chart's root. */}}
{{- define "fedbridge.signIn" -}}
{{- $oidc := .Values.oidc -}}
- {name: FEDBRIDGE_SESSION_MINUTES, value: {{ int .Values.sessionMinutes | quote }}}
{{- $groups := list }}
{{- range $oidc.roles }}{{ $groups = concat $groups . }}{{ end }}
{{- if or $oidc.issuer $oidc.clientId $groups }}
{{- if not (and $oidc.issuer $oidc.clientId $groups) }}{{ fail "oidc: set issuer, clientId and roles together" }}{{ end }}
{{- include "fedbridge.variables" (dict
  "FEDBRIDGE_OIDC_ISSUER" $oidc.issuer
  "FEDBRIDGE_OIDC_CLIENT_ID" $oidc.clientId
  "FEDBRIDGE_OIDC_ROLES" (toJson $oidc.roles)
  "FEDBRIDGE_OIDC_SCOPES" $oidc.scopes
  "FEDBRIDGE_OIDC_NAME_CLAIM" $oidc.nameClaim
  "FEDBRIDGE_OIDC_GROUPS_CLAIM" $oidc.groupsClaim) }}
{{- with $oidc.clientSecret }}
- {name: FEDBRIDGE_OIDC_CLIENT_SECRET, valueFrom: {secretKeyRef: {name: {{ . | quote }}, key: client-secret}}}
{{- end }}
{{- end }}
{{- end }}

{{/* A service's container, without its image, resources and any further mounts. Takes a part with port, tls, settings and hasStaff. */}}
{{- define "fedbridge.serves" -}}
{{- $values := .root.Values -}}
{{- $scheme := ternary "HTTPS" "HTTP" .tls -}}
{{ include "fedbridge.container" .root }}
ports:
  - {name: api, containerPort: {{ .port }}}
  {{- with .relayPort }}
  - {name: relay, containerPort: {{ . }}}
  {{- end }}
startupProbe: {httpGet: {path: /health/live, port: api, scheme: {{ $scheme }}}, periodSeconds: 5, failureThreshold: 120}
livenessProbe: {httpGet: {path: /health/live, port: api, scheme: {{ $scheme }}}, timeoutSeconds: 10, failureThreshold: 6}
readinessProbe: {httpGet: {path: /health/ready, port: api, scheme: {{ $scheme }}}, timeoutSeconds: 10}
env:
  - {name: FEDBRIDGE_CREDENTIALS, value: /credentials}
  {{- include "fedbridge.variables" .settings | trim | nindent 2 }}
  {{- $outside := dict "HF_ENDPOINT" $values.models.mirror "HTTPS_PROXY" $values.proxy.url }}
  {{- if $values.models.existingClaim }}{{ $_ := set $outside "FEDBRIDGE_MODELS" "/models" }}{{ end }}
  {{- if $values.caBundleConfigMap }}{{ $_ := set $outside "SSL_CERT_FILE" "/trust/ca.pem" }}{{ end }}
  {{- if $values.proxy.url }}
  {{- $_ := set $outside "NO_PROXY" (concat (list ".svc") .direct $values.proxy.except | join ",") }}
  {{- end }}
  {{- with include "fedbridge.variables" $outside }}{{ trim . | nindent 2 }}{{ end }}
  {{- with $values.models.tokenSecret }}
  - {name: HF_TOKEN, valueFrom: {secretKeyRef: {name: {{ . | quote }}, key: token}}}
  {{- end }}
  {{- if .hasStaff }}{{ include "fedbridge.signIn" .root | nindent 2 }}{{ end }}
  {{- with .secretSettings }}{{ toYaml . | nindent 2 }}{{ end }}
volumeMounts:
  - {name: data, mountPath: /data}
  - {name: cache, mountPath: /cache}
  - {name: tmp, mountPath: /tmp}
  - {name: credentials, mountPath: /credentials, readOnly: true}
  {{- if $values.models.existingClaim }}
  - {name: models, mountPath: /models, readOnly: true}
  {{- end }}
  {{- if $values.caBundleConfigMap }}
  - {name: trust, mountPath: /trust, readOnly: true}
  {{- end }}
{{- end }}

{{/* All but data and cache. Takes a part. */}}
{{- define "fedbridge.volumes" -}}
- {name: tmp, emptyDir: {}}
- {name: credentials, secret: {secretName: {{ .name }}, defaultMode: 288}} {{- /* 0440 */}}
{{- with .root.Values.models.existingClaim }}
- {name: models, persistentVolumeClaim: {claimName: {{ . | quote }}, readOnly: true}}
{{- end }}
{{- with .root.Values.caBundleConfigMap }}
- {name: trust, configMap: {name: {{ . | quote }}}}
{{- end }}
{{- end }}

{{/* A StatefulSet's claim. Takes root, name and size. */}}
{{- define "fedbridge.claim" -}}
- metadata: {name: {{ .name }}}
  spec:
    accessModes: [ReadWriteOnce]
    resources: {requests: {storage: {{ .size | quote }}}}
    {{- with .root.Values.storageClass }}
    storageClassName: {{ . | quote }}
    {{- end }}
{{- end }}

{{/* A StatefulSet of one, down to its containers: one process opens a store. Takes a part. */}}
{{- define "fedbridge.stateful" -}}
apiVersion: apps/v1
kind: StatefulSet
{{ include "fedbridge.metadata" . }}
spec:
  replicas: 1
  serviceName: {{ .name }}
  podManagementPolicy: Parallel {{- /* Otherwise a pod that never became ready would block the upgrade that fixes it. */}}
  {{- include "fedbridge.podTemplate" . | nindent 2 }}
{{- end }}

{{- define "fedbridge.podTemplate" -}}
selector:
  matchLabels:
    {{- include "fedbridge.selector" . | nindent 4 }}
template:
  metadata:
    labels:
      {{- include "fedbridge.labels" . | nindent 6 }}
  spec:
    automountServiceAccountToken: false
    {{- include "fedbridge.pod" .root | nindent 4 }}
{{- end }}

{{/*
All that stands around a service's pods. Takes a part with port and tls, and perhaps with relayPort, ingress,
callers (NetworkPolicy ingress rules) and calls (egress rules).
*/}}
{{- define "fedbridge.surroundings" -}}
{{- $values := .root.Values }}
---
apiVersion: v1
kind: Service
{{ include "fedbridge.metadata" . }}
spec:
  selector:
    {{- include "fedbridge.selector" . | nindent 4 }}
  ports:
    - {name: api, port: {{ .port }}, targetPort: api, appProtocol: {{ ternary "https" "http" .tls }}}
    {{- with .relayPort }}
    - {name: relay, port: {{ . }}, targetPort: relay}
    {{- end }}
{{- if (.ingress).host }}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
{{ include "fedbridge.metadata" . }}
  annotations: {{ toJson .ingress.annotations }}
spec:
  {{- with .ingress.className }}
  ingressClassName: {{ . | quote }}
  {{- end }}
  tls:
    - hosts: [{{ .ingress.host | quote }}]
      secretName: {{ .ingress.tlsSecret | default (printf "%s-tls" .name) | quote }}
  rules:
    - host: {{ .ingress.host | quote }}
      http:
        paths:
          - {path: /, pathType: Prefix, backend: {service: {name: {{ .name }}, port: {name: api}}}}
{{- end }}
{{- if $values.networkPolicy.enabled }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
{{ include "fedbridge.metadata" . }}
spec:
  podSelector:
    matchLabels:
      {{- include "fedbridge.selector" . | nindent 6 }}
  policyTypes: [Ingress, Egress]
  {{- $callers := .callers | default list }}
  {{- $api := list (dict "port" .port) }}
  {{- if (.ingress).host }}
  {{- $callers = append $callers (dict "ports" $api "from" $values.networkPolicy.ingressController) }}
  {{- end }}
  {{- if $values.serviceMonitor.enabled }}
  {{- $callers = append $callers (dict "ports" $api "from" $values.networkPolicy.prometheus) }}
  {{- end }}
  ingress: {{ toJson $callers }}
  egress:
    - ports: [{port: 53, protocol: UDP}, {port: 53, protocol: TCP}]
    {{- with $values.proxy.url }}
    - ports: [{port: {{ (urlParse .).host | splitList ":" | last | int }}}]
    {{- end }}
    {{- range concat (.calls | default list) $values.networkPolicy.egress }}
    - {{ toJson . }}
    {{- end }}
{{- end }}
{{- if $values.serviceMonitor.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
{{ include "fedbridge.metadata" . }}
    {{- with $values.serviceMonitor.labels }}{{ toYaml . | nindent 4 }}{{ end }}
spec:
  selector:
    matchLabels:
      {{- include "fedbridge.selector" . | nindent 6 }}
  endpoints:
    - port: api
      authorization: {credentials: {name: {{ .name }}, key: monitor-key}}
      {{- if .tls }}
      scheme: https
      tlsConfig: {serverName: localhost, ca: {secret: {name: {{ .name }}, key: authority.pem}}}
      {{- end }}
{{- end }}
{{- end }}

{{/* A NetworkPolicy rule, as JSON, for one named peer in this namespace. Takes a list: "from" or "to", name, port. */}}
{{- define "fedbridge.peer" -}}
{{- $pods := dict "podSelector" (dict "matchLabels" (dict "app.kubernetes.io/name" (index . 1))) -}}
{{ dict (first .) (list $pods) "ports" (list (dict "port" (last .))) | toJson }}
{{- end }}

{{/*
A Job that may read the named Secrets and make those that are missing. Takes a part with image, command and secrets.
A Job can't be changed, so its name ends in a digest of its pod.
*/}}
{{- define "fedbridge.job" -}}
{{- $template := include "fedbridge.jobPod" . }}
---
apiVersion: v1
kind: ServiceAccount
{{ include "fedbridge.metadata" . }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
{{ include "fedbridge.metadata" . }}
rules:
  - {apiGroups: [""], resources: [secrets], verbs: [create]}
  - {apiGroups: [""], resources: [secrets], verbs: [get], resourceNames: {{ toJson .secrets }}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
{{ include "fedbridge.metadata" . }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ .name }}}
subjects: [{kind: ServiceAccount, name: {{ .name }}, namespace: {{ .root.Release.Namespace }}}]
---
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ .name | trunc 54 | trimSuffix "-" }}-{{ sha256sum $template | trunc 8 }}
  namespace: {{ .root.Release.Namespace }}
  labels:
    {{- include "fedbridge.labels" . | nindent 4 }}
spec:
  template:
    {{- $template | nindent 4 }}
{{- end }}

{{- define "fedbridge.jobPod" -}}
metadata:
  labels:
    {{- include "fedbridge.labels" . | nindent 4 }}
spec:
  serviceAccountName: {{ .name }}
  restartPolicy: OnFailure
  {{- include "fedbridge.pod" .root | nindent 2 }}
  containers:
    - name: {{ .component }}
      image: {{ .image | quote }}
      command: {{ toJson .command }}
      resources: {requests: {cpu: 100m, memory: 256Mi}, limits: {memory: 1Gi}}
      {{- include "fedbridge.container" .root | nindent 6 }}
      volumeMounts: [{name: tmp, mountPath: /tmp}]
  volumes: [{name: tmp, emptyDir: {}}]
{{- end }}
