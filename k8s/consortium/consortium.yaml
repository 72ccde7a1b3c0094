# Generated from the charts by `make manifests`. Change it with a kustomize overlay.
---
# Source: fedbridge-consortium/templates/gateway.yaml
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: fedbridge-gateway
  namespace: fedbridge
  labels:
    app.kubernetes.io/name: fedbridge-gateway
    app.kubernetes.io/instance: fedbridge
    app.kubernetes.io/component: gateway
    app.kubernetes.io/part-of: fedbridge
    app.kubernetes.io/version: "0.2.0"
spec:
  podSelector:
    matchLabels:
      app.kubernetes.io/name: fedbridge-gateway
      app.kubernetes.io/instance: fedbridge
  policyTypes: [Ingress, Egress]
  ingress: []
  egress:
    - ports: [{port: 53, protocol: UDP}, {port: 53, protocol: TCP}]
    - {"ports":[{"port":8702}],"to":[{"podSelector":{"matchLabels":{"app.kubernetes.io/name":"fedbridge-server"}}}]}
    - {"ports":[{"port":443}]}

---
# Source: fedbridge-consortium/templates/knowledge.yaml
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: fedbridge-knowledge
  namespace: fedbridge
  labels:
    app.kubernetes.io/name: fedbridge-knowledge
    app.kubernetes.io/instance: fedbridge
    app.kubernetes.io/component: knowledge
    app.kubernetes.io/part-of: fedbridge
    app.kubernetes.io/version: "0.2.0"
spec:
  podSelector:
    matchLabels:
      app.kubernetes.io/name: fedbridge-knowledge
      app.kubernetes.io/instance: fedbridge
  policyTypes: [Ingress, Egress]
  ingress: [{"from":[{"podSelector":{"matchLabels":{"app.kubernetes.io/name":"fedbridge-server"}}}],"ports":[{"port":8703}]}]
  egress:
    - ports: [{port: 53, protocol: UDP}, {port: 53, protocol: TCP}]
    - {"ports":[{"port":443}]}

---
# Source: fedbridge-consortium/templates/server.yaml
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: fedbridge-server
  namespace: fedbridge
  labels:
    app.kubernetes.io/name: fedbridge-server
    app.kubernetes.io/instance: fedbridge
    app.kubernetes.io/component: server
    app.kubernetes.io/part-of: fedbridge
    app.kubernetes.io/version: "0.2.0"
spec:
  podSelector:
    matchLabels:
      app.kubernetes.io/name: fedbridge-server
      app.kubernetes.io/instance: fedbridge
  policyTypes: [Ingress, Egress]
  ingress: [{"ports":[{"port":8701}]},{"from":[{"podSelector":{"matchLabels":{"app.kubernetes.io/name":"fedbridge-gateway"}}}],"ports":[{"port":8702}]}]
  egress:
    - ports: [{port: 53, protocol: UDP}, {port: 53, protocol: TCP}]
    - {"ports":[{"port":8703}],"to":[{"podSelector":{"matchLabels":{"app.kubernetes.io/name":"fedbridge-knowledge"}}}]}
    - {"ports":[{"port":443}]}

---
# Source: fedbridge-consortium/templates/jobs.yaml
apiVersion: v1
kind: ServiceAccount
metadata:
  name: fedbridge-credentials
  namespace: fedbridge
  labels:
    app.kubernetes.io/name: fedbridge-credentials
    app.kubernetes.io/instance: fedbridge
    app.kubernetes.io/component: credentials
    app.kubernetes.io/part-of: fedbridge
    app.kubernetes.io/version: "0.2.0"
---
# Source: fedbridge-consortium/templates/jobs.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: fedbridge-credentials
  namespace: fedbridge
  labels:
    app.kubernetes.io/name: fedbridge-credentials
    app.kubernetes.io/instance: fedbridge
    app.kubernetes.io/component: credentials
    app.kubernetes.io/part-of: fedbridge
    app.kubernetes.io/version: "0.2.0"
rules:
  - {apiGroups: [""], resources: [secrets], verbs: [create]}
  - {apiGroups: [""], resources: [secrets], verbs: [get], resourceNames: ["fedbridge-server","fedbridge-knowledge","fedbridge-gateway"]}
---
# Source: fedbridge-consortium/templates/jobs.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: fedbridge-credentials
  namespace: fedbridge
  labels:
    app.kubernetes.io/name: fedbridge-credentials
    app.kubernetes.io/instance: fedbridge
    app.kubernetes.io/component: credentials
    app.kubernetes.io/part-of: fedbridge
    app.kubernetes.io/version: "0.2.0"
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: fedbridge-credentials}
subjects: [{kind: ServiceAccount, name: fedbridge-credentials, namespace: fedbridge}]
---
# Source: fedbridge-consortium/templates/gateway.yaml
apiVersion: v1
kind: Service
metadata:
  name: fedbridge-gateway
  namespace: fedbridge
  labels:
    app.kubernetes.io/name: fedbridge-gateway
    app.kubernetes.io/instance: fedbridge
    app.kubernetes.io/component: gateway
    app.kubernetes.io/part-of: fedbridge
    app.kubernetes.io/version: "0.2.0"
spec:
  selector:
    app.kubernetes.io/name: fedbridge-gateway
    app.kubernetes.io/instance: fedbridge
  ports:
    - {name: api, port: 8700, targetPort: api, appProtocol: http}
---
# Source: fedbridge-consortium/templates/knowledge.yaml
apiVersion: v1
kind: Service
metadata:
  name: fedbridge-knowledge
  namespace: fedbridge
  labels:
    app.kubernetes.io/name: fedbridge-knowledge
    app.kubernetes.io/instance: fedbridge
    app.kubernetes.io/component: knowledge
    app.kubernetes.io/part-of: fedbridge
    app.kubernetes.io/version: "0.2.0"
spec:
  selector:
    app.kubernetes.io/name: fedbridge-knowledge
    app.kubernetes.io/instance: fedbridge
  ports:
    - {name: api, port: 8703, targetPort: api, appProtocol: https}
---
# Source: fedbridge-consortium/templates/server.yaml
apiVersion: v1
kind: Service
metadata:
  name: fedbridge-server
  namespace: fedbridge
  labels:
    app.kubernetes.io/name: fedbridge-server
    app.kubernetes.io/instance: fedbridge
    app.kubernetes.io/component: server
    app.kubernetes.io/part-of: fedbridge
    app.kubernetes.io/version: "0.2.0"
spec:
  selector:
    app.kubernetes.io/name: fedbridge-server
    app.kubernetes.io/instance: fedbridge
  ports:
    - {name: api, port: 8701, targetPort: api, appProtocol: https}
    - {name: relay, port: 8702, targetPort: relay}
---
# Source: fedbridge-consortium/templates/gateway.yaml
apiVersion: apps/v1
kind: Deployment
metadata:
  name: fedbridge-gateway
  namespace: fedbridge
  labels:
    app.kubernetes.io/name: fedbridge-gateway
    app.kubernetes.io/instance: fedbridge
    app.kubernetes.io/component: gateway
    app.kubernetes.io/part-of: fedbridge
    app.kubernetes.io/version: "0.2.0"
spec:
  replicas: 2
  selector:
    matchLabels:
      app.kubernetes.io/name: fedbridge-gateway
      app.kubernetes.io/instance: fedbridge
  template:
    metadata:
      labels:
        app.kubernetes.io/name: fedbridge-gateway
        app.kubernetes.io/instance: fedbridge
        app.kubernetes.io/component: gateway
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
        - name: gateway
          image: "localhost/fedbridge/gateway:0.2.0"
          resources: {"limits":{"memory":"1Gi"},"requests":{"cpu":"100m","memory":"512Mi"}}
          lifecycle: {preStop: {exec: {command: [sleep, "5"]}}}
          imagePullPolicy: IfNotPresent
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          ports:
            - {name: api, containerPort: 8700}
          startupProbe: {httpGet: {path: /health/live, port: api, scheme: HTTP}, periodSeconds: 5, failureThreshold: 120}
          livenessProbe: {httpGet: {path: /health/live, port: api, scheme: HTTP}, timeoutSeconds: 10, failureThreshold: 6}
          readinessProbe: {httpGet: {path: /health/ready, port: api, scheme: HTTP}, timeoutSeconds: 10}
          env:
            - {name: FEDBRIDGE_CREDENTIALS, value: /credentials}
            - {name: FEDBRIDGE_PUBLIC_URL, value: "http://127.0.0.1:8700"}
            - {name: FEDBRIDGE_SERVER_ACCESS, value: "/credentials/server.json"}
          volumeMounts:
            - {name: data, mountPath: /data}
            - {name: cache, mountPath: /cache}
            - {name: tmp, mountPath: /tmp}
            - {name: credentials, mountPath: /credentials, readOnly: true}
      volumes:
        - {name: data, emptyDir: {}}
        - {name: cache, emptyDir: {}}
        - {name: tmp, emptyDir: {}}
        - {name: credentials, secret: {secretName: fedbridge-gateway, defaultMode: 288}}
---
# Source: fedbridge-consortium/templates/knowledge.yaml
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: fedbridge-knowledge
  namespace: fedbridge
  labels:
    app.kubernetes.io/name: fedbridge-knowledge
    app.kubernetes.io/instance: fedbridge
    app.kubernetes.io/component: knowledge
    app.kubernetes.io/part-of: fedbridge
    app.kubernetes.io/version: "0.2.0"
spec:
  replicas: 1
  serviceName: fedbridge-knowledge
  podManagementPolicy: Parallel
  selector:
    matchLabels:
      app.kubernetes.io/name: fedbridge-knowledge
      app.kubernetes.io/instance: fedbridge
  template:
    metadata:
      labels:
        app.kubernetes.io/name: fedbridge-knowledge
        app.kubernetes.io/instance: fedbridge
        app.kubernetes.io/component: knowledge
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
        - name: knowledge
          image: "localhost/fedbridge/knowledge:0.2.0"
          resources: {"limits":{"memory":"4Gi"},"requests":{"cpu":"500m","memory":"1Gi"}}
          imagePullPolicy: IfNotPresent
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          ports:
            - {name: api, containerPort: 8703}
          startupProbe: {httpGet: {path: /health/live, port: api, scheme: HTTPS}, periodSeconds: 5, failureThreshold: 120}
          livenessProbe: {httpGet: {path: /health/live, port: api, scheme: HTTPS}, timeoutSeconds: 10, failureThreshold: 6}
          readinessProbe: {httpGet: {path: /health/ready, port: api, scheme: HTTPS}, timeoutSeconds: 10}
          env:
            - {name: FEDBRIDGE_CREDENTIALS, value: /credentials}
            - {name: FEDBRIDGE_ENCODER, value: "Xenova/all-MiniLM-L6-v2"}
            - {name: FEDBRIDGE_PUBLIC_URL, value: "https://fedbridge-knowledge:8703"}
          volumeMounts:
            - {name: data, mountPath: /data}
            - {name: cache, mountPath: /cache}
            - {name: tmp, mountPath: /tmp}
            - {name: credentials, mountPath: /credentials, readOnly: true}
      volumes:
        - {name: cache, emptyDir: {}}
        - {name: tmp, emptyDir: {}}
        - {name: credentials, secret: {secretName: fedbridge-knowledge, defaultMode: 288}}
  volumeClaimTemplates:
    - metadata: {name: data}
      spec:
        accessModes: [ReadWriteOnce]
        resources: {requests: {storage: "10Gi"}}
---
# Source: fedbridge-consortium/templates/server.yaml
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: fedbridge-server
  namespace: fedbridge
  labels:
    app.kubernetes.io/name: fedbridge-server
    app.kubernetes.io/instance: fedbridge
    app.kubernetes.io/component: server
    app.kubernetes.io/part-of: fedbridge
    app.kubernetes.io/version: "0.2.0"
spec:
  replicas: 1
  serviceName: fedbridge-server
  podManagementPolicy: Parallel
  selector:
    matchLabels:
      app.kubernetes.io/name: fedbridge-server
      app.kubernetes.io/instance: fedbridge
  template:
    metadata:
      labels:
        app.kubernetes.io/name: fedbridge-server
        app.kubernetes.io/instance: fedbridge
        app.kubernetes.io/component: server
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
        - name: server
          image: "localhost/fedbridge/server:0.2.0"
          resources: {"limits":{"memory":"4Gi"},"requests":{"cpu":"250m","memory":"1Gi"}}
          imagePullPolicy: IfNotPresent
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          ports:
            - {name: api, containerPort: 8701}
            - {name: relay, containerPort: 8702}
          startupProbe: {httpGet: {path: /health/live, port: api, scheme: HTTPS}, periodSeconds: 5, failureThreshold: 120}
          livenessProbe: {httpGet: {path: /health/live, port: api, scheme: HTTPS}, timeoutSeconds: 10, failureThreshold: 6}
          readinessProbe: {httpGet: {path: /health/ready, port: api, scheme: HTTPS}, timeoutSeconds: 10}
          env:
            - {name: FEDBRIDGE_CREDENTIALS, value: /credentials}
            - {name: FEDBRIDGE_BASE_MODEL, value: "HuggingFaceTB/SmolLM2-135M-Instruct"}
            - {name: FEDBRIDGE_KNOWLEDGE_ACCESS, value: "/credentials/knowledge.json"}
            - {name: FEDBRIDGE_PAGES_PORT, value: "8705"}
            - {name: FEDBRIDGE_PAGES_URL, value: "http://127.0.0.1:8705"}
            - {name: FEDBRIDGE_PUBLIC_URL, value: "https://fedbridge-server.fedbridge.svc:8701"}
            - {name: FEDBRIDGE_RELAY_HOSTNAME, value: "fedbridge-server"}
            - {name: FEDBRIDGE_SESSION_MINUTES, value: "480"}
          volumeMounts:
            - {name: data, mountPath: /data}
            - {name: cache, mountPath: /cache}
            - {name: tmp, mountPath: /tmp}
            - {name: credentials, mountPath: /credentials, readOnly: true}
      volumes:
        - {name: cache, emptyDir: {}}
        - {name: tmp, emptyDir: {}}
        - {name: credentials, secret: {secretName: fedbridge-server, defaultMode: 288}}
  volumeClaimTemplates:
    - metadata: {name: data}
      spec:
        accessModes: [ReadWriteOnce]
        resources: {requests: {storage: "20Gi"}}
---
# Source: fedbridge-consortium/templates/jobs.yaml
apiVersion: batch/v1
kind: Job
metadata:
  name: fedbridge-credentials-b767d96e
  namespace: fedbridge
  labels:
    app.kubernetes.io/name: fedbridge-credentials
    app.kubernetes.io/instance: fedbridge
    app.kubernetes.io/component: credentials
    app.kubernetes.io/part-of: fedbridge
    app.kubernetes.io/version: "0.2.0"
spec:
  template:
    metadata:
      labels:
        app.kubernetes.io/name: fedbridge-credentials
        app.kubernetes.io/instance: fedbridge
        app.kubernetes.io/component: credentials
        app.kubernetes.io/part-of: fedbridge
        app.kubernetes.io/version: "0.2.0"
    spec:
      serviceAccountName: fedbridge-credentials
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
          image: "localhost/fedbridge/gateway:0.2.0"
          command: ["fedbridge","credentials","consortium","--prefix","fedbridge-"]
          resources: {requests: {cpu: 100m, memory: 256Mi}, limits: {memory: 1Gi}}
          imagePullPolicy: IfNotPresent
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts: [{name: tmp, mountPath: /tmp}]
      volumes: [{name: tmp, emptyDir: {}}]
