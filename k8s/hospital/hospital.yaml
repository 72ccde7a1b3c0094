# Generated from the charts by `make manifests`. Change it with a kustomize overlay.
---
# Source: fedbridge-hospital/templates/hospital.yaml
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: fedbridge-node
  namespace: fedbridge
  labels:
    app.kubernetes.io/name: fedbridge-node
    app.kubernetes.io/instance: fedbridge
    app.kubernetes.io/component: hospital
    app.kubernetes.io/part-of: fedbridge
    app.kubernetes.io/version: "0.2.0"
spec:
  podSelector:
    matchLabels:
      app.kubernetes.io/name: fedbridge-node
      app.kubernetes.io/instance: fedbridge
  policyTypes: [Ingress, Egress]
  ingress: []
  egress:
    - ports: [{port: 53, protocol: UDP}, {port: 53, protocol: TCP}]
    - {"ports":[{"port":443},{"port":8701}]}
---
# Source: fedbridge-hospital/templates/hospital.yaml
apiVersion: v1
kind: ServiceAccount
metadata:
  name: fedbridge-node-credentials
  namespace: fedbridge
  labels:
    app.kubernetes.io/name: fedbridge-node-credentials
    app.kubernetes.io/instance: fedbridge
    app.kubernetes.io/component: credentials
    app.kubernetes.io/part-of: fedbridge
    app.kubernetes.io/version: "0.2.0"
---
# Source: fedbridge-hospital/templates/hospital.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: fedbridge-node-credentials
  namespace: fedbridge
  labels:
    app.kubernetes.io/name: fedbridge-node-credentials
    app.kubernetes.io/instance: fedbridge
    app.kubernetes.io/component: credentials
    app.kubernetes.io/part-of: fedbridge
    app.kubernetes.io/version: "0.2.0"
rules:
  - {apiGroups: [""], resources: [secrets], verbs: [create]}
  - {apiGroups: [""], resources: [secrets], verbs: [get], resourceNames: ["fedbridge-node"]}
---
# Source: fedbridge-hospital/templates/hospital.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: fedbridge-node-credentials
  namespace: fedbridge
  labels:
    app.kubernetes.io/name: fedbridge-node-credentials
    app.kubernetes.io/instance: fedbridge
    app.kubernetes.io/component: credentials
    app.kubernetes.io/part-of: fedbridge
    app.kubernetes.io/version: "0.2.0"
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: fedbridge-node-credentials}
subjects: [{kind: ServiceAccount, name: fedbridge-node-credentials, namespace: fedbridge}]
---
# Source: fedbridge-hospital/templates/hospital.yaml
apiVersion: v1
kind: Service
metadata:
  name: fedbridge-node
  namespace: fedbridge
  labels:
    app.kubernetes.io/name: fedbridge-node
    app.kubernetes.io/instance: fedbridge
    app.kubernetes.io/component: hospital
    app.kubernetes.io/part-of: fedbridge
    app.kubernetes.io/version: "0.2.0"
spec:
  selector:
    app.kubernetes.io/name: fedbridge-node
    app.kubernetes.io/instance: fedbridge
  ports:
    - {name: api, port: 8704, targetPort: api, appProtocol: http}
---
# Source: fedbridge-hospital/templates/hospital.yaml
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: fedbridge-node
  namespace: fedbridge
  labels:
    app.kubernetes.io/name: fedbridge-node
    app.kubernetes.io/instance: fedbridge
    app.kubernetes.io/component: hospital
    app.kubernetes.io/part-of: fedbridge
    app.kubernetes.io/version: "0.2.0"
spec:
  replicas: 1
  serviceName: fedbridge-node
  podManagementPolicy: Parallel
  selector:
    matchLabels:
      app.kubernetes.io/name: fedbridge-node
      app.kubernetes.io/instance: fedbridge
  template:
    metadata:
      labels:
        app.kubernetes.io/name: fedbridge-node
        app.kubernetes.io/instance: fedbridge
        app.kubernetes.io/component: hospital
        app.kubernetes.io/part-of: fedbridge
        app.kubernetes.io/version: "0.2.0"
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        fsGroupChangePolicy: OnRootMismatch
      containers:
        - name: node
          image: "localhost/fedbridge/hospital-node:0.2.0"
          resources: {"limits":{"memory":"6Gi"},"requests":{"cpu":"1","memory":"2Gi"}}
          imagePullPolicy: IfNotPresent
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          ports:
            - {name: api, containerPort: 8704}
          startupProbe: {httpGet: {path: /health/live, port: api, scheme: HTTP}, periodSeconds: 5, failureThreshold: 120}
          livenessProbe: {httpGet: {path: /health/live, port: api, scheme: HTTP}, timeoutSeconds: 10, failureThreshold: 6}
          readinessProbe: {httpGet: {path: /health/ready, port: api, scheme: HTTP}, timeoutSeconds: 10}
          env:
            - {name: FEDBRIDGE_CREDENTIALS, value: /credentials}
            - {name: FEDBRIDGE_ALLOWED_MODELS, value: "[]"}
            - {name: FEDBRIDGE_ALLOWED_STRATEGIES, value: "[\"ff-lora\",\"fedit\"]"}
            - {name: FEDBRIDGE_DEVICE, value: "cpu"}
            - {name: FEDBRIDGE_MAX_RANK, value: "64"}
            - {name: FEDBRIDGE_MIN_CASES, value: "10"}
            - {name: FEDBRIDGE_MIN_QUORUM, value: "3"}
            - {name: FEDBRIDGE_PRECISION, value: "auto"}
            - {name: FEDBRIDGE_PUBLIC_URL, value: "http://127.0.0.1:8704"}
            - {name: FEDBRIDGE_RANK, value: "16"}
            - {name: FEDBRIDGE_SESSION_MINUTES, value: "480"}
            - name: FEDBRIDGE_INVITATION
              valueFrom:
                secretKeyRef:
                  key: invitation
                  name: fedbridge-invitation
                  optional: true
          volumeMounts:
            - {name: data, mountPath: /data}
            - {name: cache, mountPath: /cache}
            - {name: tmp, mountPath: /tmp}
            - {name: credentials, mountPath: /credentials, readOnly: true}
      volumes:
        - {name: tmp, emptyDir: {}}
        - {name: credentials, secret: {secretName: fedbridge-node, defaultMode: 288}}
  volumeClaimTemplates:
    - metadata: {name: data}
      spec:
        accessModes: [ReadWriteOnce]
        resources: {requests: {storage: "20Gi"}}
    - metadata: {name: cache}
      spec:
        accessModes: [ReadWriteOnce]
        resources: {requests: {storage: "10Gi"}}
---
# Source: fedbridge-hospital/templates/hospital.yaml
apiVersion: batch/v1
kind: Job
metadata:
  name: fedbridge-node-credentials-bb54b151
  namespace: fedbridge
  labels:
    app.kubernetes.io/name: fedbridge-node-credentials
    app.kubernetes.io/instance: fedbridge
    app.kubernetes.io/component: credentials
    app.kubernetes.io/part-of: fedbridge
    app.kubernetes.io/version: "0.2.0"
spec:
  template:
    metadata:
      labels:
        app.kubernetes.io/name: fedbridge-node-credentials
        app.kubernetes.io/instance: fedbridge
        app.kubernetes.io/component: credentials
        app.kubernetes.io/part-of: fedbridge
        app.kubernetes.io/version: "0.2.0"
    spec:
      serviceAccountName: fedbridge-node-credentials
      restartPolicy: OnFailure
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        fsGroupChangePolicy: OnRootMismatch
      containers:
        - name: credentials
          image: "localhost/fedbridge/hospital-node:0.2.0"
          command: ["fedbridge","credentials","hospital","fedbridge-node"]
          resources: {requests: {cpu: 100m, memory: 256Mi}, limits: {memory: 1Gi}}
          imagePullPolicy: IfNotPresent
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts: [{name: tmp, mountPath: /tmp}]
      volumes: [{name: tmp, emptyDir: {}}]
