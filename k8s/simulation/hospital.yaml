# Generated from the charts by `make manifests`. Change it with a kustomize overlay.
---
# Source: fedbridge-hospital/templates/simulation.yaml
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: fedbridge-hospital-1
  namespace: fedbridge
  labels:
    app.kubernetes.io/name: fedbridge-hospital-1
    app.kubernetes.io/instance: fedbridge-hospitals
    app.kubernetes.io/component: hospital
    app.kubernetes.io/part-of: fedbridge
    app.kubernetes.io/version: "0.2.0"
spec:
  podSelector:
    matchLabels:
      app.kubernetes.io/name: fedbridge-hospital-1
      app.kubernetes.io/instance: fedbridge-hospitals
  policyTypes: [Ingress, Egress]
  ingress: [{"from":[{"podSelector":{"matchLabels":{"app.kubernetes.io/name":"fedbridge-demo"}}}],"ports":[{"port":8704}]}]
  egress:
    - ports: [{port: 53, protocol: UDP}, {port: 53, protocol: TCP}]
    - {"ports":[{"port":443},{"port":8701}]}
---
# Source: fedbridge-hospital/templates/simulation.yaml
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: fedbridge-hospital-2
  namespace: fedbridge
  labels:
    app.kubernetes.io/name: fedbridge-hospital-2
    app.kubernetes.io/instance: fedbridge-hospitals
    app.kubernetes.io/component: hospital
    app.kubernetes.io/part-of: fedbridge
    app.kubernetes.io/version: "0.2.0"
spec:
  podSelector:
    matchLabels:
      app.kubernetes.io/name: fedbridge-hospital-2
      app.kubernetes.io/instance: fedbridge-hospitals
  policyTypes: [Ingress, Egress]
  ingress: [{"from":[{"podSelector":{"matchLabels":{"app.kubernetes.io/name":"fedbridge-demo"}}}],"ports":[{"port":8704}]}]
  egress:
    - ports: [{port: 53, protocol: UDP}, {port: 53, protocol: TCP}]
    - {"ports":[{"port":443},{"port":8701}]}
---
# Source: fedbridge-hospital/templates/simulation.yaml
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: fedbridge-hospital-3
  namespace: fedbridge
  labels:
    app.kubernetes.io/name: fedbridge-hospital-3
    app.kubernetes.io/instance: fedbridge-hospitals
    app.kubernetes.io/component: hospital
    app.kubernetes.io/part-of: fedbridge
    app.kubernetes.io/version: "0.2.0"
spec:
  podSelector:
    matchLabels:
      app.kubernetes.io/name: fedbridge-hospital-3
      app.kubernetes.io/instance: fedbridge-hospitals
  policyTypes: [Ingress, Egress]
  ingress: [{"from":[{"podSelector":{"matchLabels":{"app.kubernetes.io/name":"fedbridge-demo"}}}],"ports":[{"port":8704}]}]
  egress:
    - ports: [{port: 53, protocol: UDP}, {port: 53, protocol: TCP}]
    - {"ports":[{"port":443},{"port":8701}]}
---
# Source: fedbridge-hospital/templates/simulation.yaml
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: fedbridge-hospital-4
  namespace: fedbridge
  labels:
    app.kubernetes.io/name: fedbridge-hospital-4
    app.kubernetes.io/instance: fedbridge-hospitals
    app.kubernetes.io/component: hospital
    app.kubernetes.io/part-of: fedbridge
    app.kubernetes.io/version: "0.2.0"
spec:
  podSelector:
    matchLabels:
      app.kubernetes.io/name: fedbridge-hospital-4
      app.kubernetes.io/instance: fedbridge-hospitals
  policyTypes: [Ingress, Egress]
  ingress: [{"from":[{"podSelector":{"matchLabels":{"app.kubernetes.io/name":"fedbridge-demo"}}}],"ports":[{"port":8704}]}]
  egress:
    - ports: [{port: 53, protocol: UDP}, {port: 53, protocol: TCP}]
    - {"ports":[{"port":443},{"port":8701}]}
---
# Source: fedbridge-hospital/templates/simulation.yaml
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: fedbridge-hospital-5
  namespace: fedbridge
  labels:
    app.kubernetes.io/name: fedbridge-hospital-5
    app.kubernetes.io/instance: fedbridge-hospitals
    app.kubernetes.io/component: hospital
    app.kubernetes.io/part-of: fedbridge
    app.kubernetes.io/version: "0.2.0"
spec:
  podSelector:
    matchLabels:
      app.kubernetes.io/name: fedbridge-hospital-5
      app.kubernetes.io/instance: fedbridge-hospitals
  policyTypes: [Ingress, Egress]
  ingress: [{"from":[{"podSelector":{"matchLabels":{"app.kubernetes.io/name":"fedbridge-demo"}}}],"ports":[{"port":8704}]}]
  egress:
    - ports: [{port: 53, protocol: UDP}, {port: 53, protocol: TCP}]
    - {"ports":[{"port":443},{"port":8701}]}
---
# Source: fedbridge-hospital/templates/simulation.yaml
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: fedbridge-hospital-6
  namespace: fedbridge
  labels:
    app.kubernetes.io/name: fedbridge-hospital-6
    app.kubernetes.io/instance: fedbridge-hospitals
    app.kubernetes.io/component: hospital
    app.kubernetes.io/part-of: fedbridge
    app.kubernetes.io/version: "0.2.0"
spec:
  podSelector:
    matchLabels:
      app.kubernetes.io/name: fedbridge-hospital-6
      app.kubernetes.io/instance: fedbridge-hospitals
  policyTypes: [Ingress, Egress]
  ingress: [{"from":[{"podSelector":{"matchLabels":{"app.kubernetes.io/name":"fedbridge-demo"}}}],"ports":[{"port":8704}]}]
  egress:
    - ports: [{port: 53, protocol: UDP}, {port: 53, protocol: TCP}]
    - {"ports":[{"port":443},{"port":8701}]}
---
# Source: fedbridge-hospital/templates/simulation.yaml
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: fedbridge-hospital-7
  namespace: fedbridge
  labels:
    app.kubernetes.io/name: fedbridge-hospital-7
    app.kubernetes.io/instance: fedbridge-hospitals
    app.kubernetes.io/component: hospital
    app.kubernetes.io/part-of: fedbridge
    app.kubernetes.io/version: "0.2.0"
spec:
  podSelector:
    matchLabels:
      app.kubernetes.io/name: fedbridge-hospital-7
      app.kubernetes.io/instance: fedbridge-hospitals
  policyTypes: [Ingress, Egress]
  ingress: [{"from":[{"podSelector":{"matchLabels":{"app.kubernetes.io/name":"fedbridge-demo"}}}],"ports":[{"port":8704}]}]
  egress:
    - ports: [{port: 53, protocol: UDP}, {port: 53, protocol: TCP}]
    - {"ports":[{"port":443},{"port":8701}]}
---
# Source: fedbridge-hospital/templates/simulation.yaml
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: fedbridge-hospital-8
  namespace: fedbridge
  labels:
    app.kubernetes.io/name: fedbridge-hospital-8
    app.kubernetes.io/instance: fedbridge-hospitals
    app.kubernetes.io/component: hospital
    app.kubernetes.io/part-of: fedbridge
    app.kubernetes.io/version: "0.2.0"
spec:
  podSelector:
    matchLabels:
      app.kubernetes.io/name: fedbridge-hospital-8
      app.kubernetes.io/instance: fedbridge-hospitals
  policyTypes: [Ingress, Egress]
  ingress: [{"from":[{"podSelector":{"matchLabels":{"app.kubernetes.io/name":"fedbridge-demo"}}}],"ports":[{"port":8704}]}]
  egress:
    - ports: [{port: 53, protocol: UDP}, {port: 53, protocol: TCP}]
    - {"ports":[{"port":443},{"port":8701}]}
---
# Source: fedbridge-hospital/templates/simulation.yaml
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: fedbridge-hospital-9
  namespace: fedbridge
  labels:
    app.kubernetes.io/name: fedbridge-hospital-9
    app.kubernetes.io/instance: fedbridge-hospitals
    app.kubernetes.io/component: hospital
    app.kubernetes.io/part-of: fedbridge
    app.kubernetes.io/version: "0.2.0"
spec:
  podSelector:
    matchLabels:
      app.kubernetes.io/name: fedbridge-hospital-9
      app.kubernetes.io/instance: fedbridge-hospitals
  policyTypes: [Ingress, Egress]
  ingress: [{"from":[{"podSelector":{"matchLabels":{"app.kubernetes.io/name":"fedbridge-demo"}}}],"ports":[{"port":8704}]}]
  egress:
    - ports: [{port: 53, protocol: UDP}, {port: 53, protocol: TCP}]
    - {"ports":[{"port":443},{"port":8701}]}
---
# Source: fedbridge-hospital/templates/simulation.yaml
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: fedbridge-hospital-10
  namespace: fedbridge
  labels:
    app.kubernetes.io/name: fedbridge-hospital-10
    app.kubernetes.io/instance: fedbridge-hospitals
    app.kubernetes.io/component: hospital
    app.kubernetes.io/part-of: fedbridge
    app.kubernetes.io/version: "0.2.0"
spec:
  podSelector:
    matchLabels:
      app.kubernetes.io/name: fedbridge-hospital-10
      app.kubernetes.io/instance: fedbridge-hospitals
  policyTypes: [Ingress, Egress]
  ingress: [{"from":[{"podSelector":{"matchLabels":{"app.kubernetes.io/name":"fedbridge-demo"}}}],"ports":[{"port":8704}]}]
  egress:
    - ports: [{port: 53, protocol: UDP}, {port: 53, protocol: TCP}]
    - {"ports":[{"port":443},{"port":8701}]}

---
# Source: fedbridge-hospital/templates/simulation.yaml
apiVersion: v1
kind: Service
metadata:
  name: fedbridge-hospital-1
  namespace: fedbridge
  labels:
    app.kubernetes.io/name: fedbridge-hospital-1
    app.kubernetes.io/instance: fedbridge-hospitals
    app.kubernetes.io/component: hospital
    app.kubernetes.io/part-of: fedbridge
    app.kubernetes.io/version: "0.2.0"
spec:
  selector:
    app.kubernetes.io/name: fedbridge-hospital-1
    app.kubernetes.io/instance: fedbridge-hospitals
  ports:
    - {name: api, port: 8704, targetPort: api, appProtocol: https}
---
# Source: fedbridge-hospital/templates/simulation.yaml
apiVersion: v1
kind: Service
metadata:
  name: fedbridge-hospital-2
  namespace: fedbridge
  labels:
    app.kubernetes.io/name: fedbridge-hospital-2
    app.kubernetes.io/instance: fedbridge-hospitals
    app.kubernetes.io/component: hospital
    app.kubernetes.io/part-of: fedbridge
    app.kubernetes.io/version: "0.2.0"
spec:
  selector:
    app.kubernetes.io/name: fedbridge-hospital-2
    app.kubernetes.io/instance: fedbridge-hospitals
  ports:
    - {name: api, port: 8704, targetPort: api, appProtocol: https}
---
# Source: fedbridge-hospital/templates/simulation.yaml
apiVersion: v1
kind: Service
metadata:
  name: fedbridge-hospital-3
  namespace: fedbridge
  labels:
    app.kubernetes.io/name: fedbridge-hospital-3
    app.kubernetes.io/instance: fedbridge-hospitals
    app.kubernetes.io/component: hospital
    app.kubernetes.io/part-of: fedbridge
    app.kubernetes.io/version: "0.2.0"
spec:
  selector:
    app.kubernetes.io/name: fedbridge-hospital-3
    app.kubernetes.io/instance: fedbridge-hospitals
  ports:
    - {name: api, port: 8704, targetPort: api, appProtocol: https}
---
# Source: fedbridge-hospital/templates/simulation.yaml
apiVersion: v1
kind: Service
metadata:
  name: fedbridge-hospital-4
  namespace: fedbridge
  labels:
    app.kubernetes.io/name: fedbridge-hospital-4
    app.kubernetes.io/instance: fedbridge-hospitals
    app.kubernetes.io/component: hospital
    app.kubernetes.io/part-of: fedbridge
    app.kubernetes.io/version: "0.2.0"
spec:
  selector:
    app.kubernetes.io/name: fedbridge-hospital-4
    app.kubernetes.io/instance: fedbridge-hospitals
  ports:
    - {name: api, port: 8704, targetPort: api, appProtocol: https}
---
# Source: fedbridge-hospital/templates/simulation.yaml
apiVersion: v1
kind: Service
metadata:
  name: fedbridge-hospital-5
  namespace: fedbridge
  labels:
    app.kubernetes.io/name: fedbridge-hospital-5
    app.kubernetes.io/instance: fedbridge-hospitals
    app.kubernetes.io/component: hospital
    app.kubernetes.io/part-of: fedbridge
    app.kubernetes.io/version: "0.2.0"
spec:
  selector:
    app.kubernetes.io/name: fedbridge-hospital-5
    app.kubernetes.io/instance: fedbridge-hospitals
  ports:
    - {name: api, port: 8704, targetPort: api, appProtocol: https}
---
# Source: fedbridge-hospital/templates/simulation.yaml
apiVersion: v1
kind: Service
metadata:
  name: fedbridge-hospital-6
  namespace: fedbridge
  labels:
    app.kubernetes.io/name: fedbridge-hospital-6
    app.kubernetes.io/instance: fedbridge-hospitals
    app.kubernetes.io/component: hospital
    app.kubernetes.io/part-of: fedbridge
    app.kubernetes.io/version: "0.2.0"
spec:
  selector:
    app.kubernetes.io/name: fedbridge-hospital-6
    app.kubernetes.io/instance: fedbridge-hospitals
  ports:
    - {name: api, port: 8704, targetPort: api, appProtocol: https}
---
# Source: fedbridge-hospital/templates/simulation.yaml
apiVersion: v1
kind: Service
metadata:
  name: fedbridge-hospital-7
  namespace: fedbridge
  labels:
    app.kubernetes.io/name: fedbridge-hospital-7
    app.kubernetes.io/instance: fedbridge-hospitals
    app.kubernetes.io/component: hospital
    app.kubernetes.io/part-of: fedbridge
    app.kubernetes.io/version: "0.2.0"
spec:
  selector:
    app.kubernetes.io/name: fedbridge-hospital-7
    app.kubernetes.io/instance: fedbridge-hospitals
  ports:
    - {name: api, port: 8704, targetPort: api, appProtocol: https}
---
# Source: fedbridge-hospital/templates/simulation.yaml
apiVersion: v1
kind: Service
metadata:
  name: fedbridge-hospital-8
  namespace: fedbridge
  labels:
    app.kubernetes.io/name: fedbridge-hospital-8
    app.kubernetes.io/instance: fedbridge-hospitals
    app.kubernetes.io/component: hospital
    app.kubernetes.io/part-of: fedbridge
    app.kubernetes.io/version: "0.2.0"
spec:
  selector:
    app.kubernetes.io/name: fedbridge-hospital-8
    app.kubernetes.io/instance: fedbridge-hospitals
  ports:
    - {name: api, port: 8704, targetPort: api, appProtocol: https}
---
# Source: fedbridge-hospital/templates/simulation.yaml
apiVersion: v1
kind: Service
metadata:
  name: fedbridge-hospital-9
  namespace: fedbridge
  labels:
    app.kubernetes.io/name: fedbridge-hospital-9
    app.kubernetes.io/instance: fedbridge-hospitals
    app.kubernetes.io/component: hospital
    app.kubernetes.io/part-of: fedbridge
    app.kubernetes.io/version: "0.2.0"
spec:
  selector:
    app.kubernetes.io/name: fedbridge-hospital-9
    app.kubernetes.io/instance: fedbridge-hospitals
  ports:
    - {name: api, port: 8704, targetPort: api, appProtocol: https}
---
# Source: fedbridge-hospital/templates/simulation.yaml
apiVersion: v1
kind: Service
metadata:
  name: fedbridge-hospital-10
  namespace: fedbridge
  labels:
    app.kubernetes.io/name: fedbridge-hospital-10
    app.kubernetes.io/instance: fedbridge-hospitals
    app.kubernetes.io/component: hospital
    app.kubernetes.io/part-of: fedbridge
    app.kubernetes.io/version: "0.2.0"
spec:
  selector:
    app.kubernetes.io/name: fedbridge-hospital-10
    app.kubernetes.io/instance: fedbridge-hospitals
  ports:
    - {name: api, port: 8704, targetPort: api, appProtocol: https}
---
# Source: fedbridge-hospital/templates/simulation.yaml
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: fedbridge-hospital-1
  namespace: fedbridge
  labels:
    app.kubernetes.io/name: fedbridge-hospital-1
    app.kubernetes.io/instance: fedbridge-hospitals
    app.kubernetes.io/component: hospital
    app.kubernetes.io/part-of: fedbridge
    app.kubernetes.io/version: "0.2.0"
spec:
  replicas: 1
  serviceName: fedbridge-hospital-1
  podManagementPolicy: Parallel
  selector:
    matchLabels:
      app.kubernetes.io/name: fedbridge-hospital-1
      app.kubernetes.io/instance: fedbridge-hospitals
  template:
    metadata:
      labels:
        app.kubernetes.io/name: fedbridge-hospital-1
        app.kubernetes.io/instance: fedbridge-hospitals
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
          resources: {"limits":{"memory":"3Gi"},"requests":{"cpu":"100m","memory":"1Gi"}}
          imagePullPolicy: IfNotPresent
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          ports:
            - {name: api, containerPort: 8704}
          startupProbe: {httpGet: {path: /health/live, port: api, scheme: HTTPS}, periodSeconds: 5, failureThreshold: 120}
          livenessProbe: {httpGet: {path: /health/live, port: api, scheme: HTTPS}, timeoutSeconds: 10, failureThreshold: 6}
          readinessProbe: {httpGet: {path: /health/ready, port: api, scheme: HTTPS}, timeoutSeconds: 10}
          env:
            - {name: FEDBRIDGE_CREDENTIALS, value: /credentials}
            - {name: FEDBRIDGE_CONFIG, value: "/credentials/config.toml"}
            - {name: FEDBRIDGE_DEVICE, value: "cpu"}
            - {name: FEDBRIDGE_PRECISION, value: "auto"}
          volumeMounts:
            - {name: data, mountPath: /data}
            - {name: cache, mountPath: /cache}
            - {name: tmp, mountPath: /tmp}
            - {name: credentials, mountPath: /credentials, readOnly: true}
      volumes:
        - {name: tmp, emptyDir: {}}
        - {name: credentials, secret: {secretName: fedbridge-hospital-1, defaultMode: 288}}
  volumeClaimTemplates:
    - metadata: {name: data}
      spec:
        accessModes: [ReadWriteOnce]
        resources: {requests: {storage: "2Gi"}}
    - metadata: {name: cache}
      spec:
        accessModes: [ReadWriteOnce]
        resources: {requests: {storage: "2Gi"}}
---
# Source: fedbridge-hospital/templates/simulation.yaml
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: fedbridge-hospital-2
  namespace: fedbridge
  labels:
    app.kubernetes.io/name: fedbridge-hospital-2
    app.kubernetes.io/instance: fedbridge-hospitals
    app.kubernetes.io/component: hospital
    app.kubernetes.io/part-of: fedbridge
    app.kubernetes.io/version: "0.2.0"
spec:
  replicas: 1
  serviceName: fedbridge-hospital-2
  podManagementPolicy: Parallel
  selector:
    matchLabels:
      app.kubernetes.io/name: fedbridge-hospital-2
      app.kubernetes.io/instance: fedbridge-hospitals
  template:
    metadata:
      labels:
        app.kubernetes.io/name: fedbridge-hospital-2
        app.kubernetes.io/instance: fedbridge-hospitals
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
          resources: {"limits":{"memory":"3Gi"},"requests":{"cpu":"100m","memory":"1Gi"}}
          imagePullPolicy: IfNotPresent
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          ports:
            - {name: api, containerPort: 8704}
          startupProbe: {httpGet: {path: /health/live, port: api, scheme: HTTPS}, periodSeconds: 5, failureThreshold: 120}
          livenessProbe: {httpGet: {path: /health/live, port: api, scheme: HTTPS}, timeoutSeconds: 10, failureThreshold: 6}
          readinessProbe: {httpGet: {path: /health/ready, port: api, scheme: HTTPS}, timeoutSeconds: 10}
          env:
            - {name: FEDBRIDGE_CREDENTIALS, value: /credentials}
            - {name: FEDBRIDGE_CONFIG, value: "/credentials/config.toml"}
            - {name: FEDBRIDGE_DEVICE, value: "cpu"}
            - {name: FEDBRIDGE_PRECISION, value: "auto"}
          volumeMounts:
            - {name: data, mountPath: /data}
            - {name: cache, mountPath: /cache}
            - {name: tmp, mountPath: /tmp}
            - {name: credentials, mountPath: /credentials, readOnly: true}
      volumes:
        - {name: tmp, emptyDir: {}}
        - {name: credentials, secret: {secretName: fedbridge-hospital-2, defaultMode: 288}}
  volumeClaimTemplates:
    - metadata: {name: data}
      spec:
        accessModes: [ReadWriteOnce]
        resources: {requests: {storage: "2Gi"}}
    - metadata: {name: cache}
      spec:
        accessModes: [ReadWriteOnce]
        resources: {requests: {storage: "2Gi"}}
---
# Source: fedbridge-hospital/templates/simulation.yaml
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: fedbridge-hospital-3
  namespace: fedbridge
  labels:
    app.kubernetes.io/name: fedbridge-hospital-3
    app.kubernetes.io/instance: fedbridge-hospitals
    app.kubernetes.io/component: hospital
    app.kubernetes.io/part-of: fedbridge
    app.kubernetes.io/version: "0.2.0"
spec:
  replicas: 1
  serviceName: fedbridge-hospital-3
  podManagementPolicy: Parallel
  selector:
    matchLabels:
      app.kubernetes.io/name: fedbridge-hospital-3
      app.kubernetes.io/instance: fedbridge-hospitals
  template:
    metadata:
      labels:
        app.kubernetes.io/name: fedbridge-hospital-3
        app.kubernetes.io/instance: fedbridge-hospitals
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
          resources: {"limits":{"memory":"3Gi"},"requests":{"cpu":"100m","memory":"1Gi"}}
          imagePullPolicy: IfNotPresent
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          ports:
            - {name: api, containerPort: 8704}
          startupProbe: {httpGet: {path: /health/live, port: api, scheme: HTTPS}, periodSeconds: 5, failureThreshold: 120}
          livenessProbe: {httpGet: {path: /health/live, port: api, scheme: HTTPS}, timeoutSeconds: 10, failureThreshold: 6}
          readinessProbe: {httpGet: {path: /health/ready, port: api, scheme: HTTPS}, timeoutSeconds: 10}
          env:
            - {name: FEDBRIDGE_CREDENTIALS, value: /credentials}
            - {name: FEDBRIDGE_CONFIG, value: "/credentials/config.toml"}
            - {name: FEDBRIDGE_DEVICE, value: "cpu"}
            - {name: FEDBRIDGE_PRECISION, value: "auto"}
          volumeMounts:
            - {name: data, mountPath: /data}
            - {name: cache, mountPath: /cache}
            - {name: tmp, mountPath: /tmp}
            - {name: credentials, mountPath: /credentials, readOnly: true}
      volumes:
        - {name: tmp, emptyDir: {}}
        - {name: credentials, secret: {secretName: fedbridge-hospital-3, defaultMode: 288}}
  volumeClaimTemplates:
    - metadata: {name: data}
      spec:
        accessModes: [ReadWriteOnce]
        resources: {requests: {storage: "2Gi"}}
    - metadata: {name: cache}
      spec:
        accessModes: [ReadWriteOnce]
        resources: {requests: {storage: "2Gi"}}
---
# Source: fedbridge-hospital/templates/simulation.yaml
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: fedbridge-hospital-4
  namespace: fedbridge
  labels:
    app.kubernetes.io/name: fedbridge-hospital-4
    app.kubernetes.io/instance: fedbridge-hospitals
    app.kubernetes.io/component: hospital
    app.kubernetes.io/part-of: fedbridge
    app.kubernetes.io/version: "0.2.0"
spec:
  replicas: 1
  serviceName: fedbridge-hospital-4
  podManagementPolicy: Parallel
  selector:
    matchLabels:
      app.kubernetes.io/name: fedbridge-hospital-4
      app.kubernetes.io/instance: fedbridge-hospitals
  template:
    metadata:
      labels:
        app.kubernetes.io/name: fedbridge-hospital-4
        app.kubernetes.io/instance: fedbridge-hospitals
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
          resources: {"limits":{"memory":"3Gi"},"requests":{"cpu":"100m","memory":"1Gi"}}
          imagePullPolicy: IfNotPresent
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          ports:
            - {name: api, containerPort: 8704}
          startupProbe: {httpGet: {path: /health/live, port: api, scheme: HTTPS}, periodSeconds: 5, failureThreshold: 120}
          livenessProbe: {httpGet: {path: /health/live, port: api, scheme: HTTPS}, timeoutSeconds: 10, failureThreshold: 6}
          readinessProbe: {httpGet: {path: /health/ready, port: api, scheme: HTTPS}, timeoutSeconds: 10}
          env:
            - {name: FEDBRIDGE_CREDENTIALS, value: /credentials}
            - {name: FEDBRIDGE_CONFIG, value: "/credentials/config.toml"}
            - {name: FEDBRIDGE_DEVICE, value: "cpu"}
            - {name: FEDBRIDGE_PRECISION, value: "auto"}
          volumeMounts:
            - {name: data, mountPath: /data}
            - {name: cache, mountPath: /cache}
            - {name: tmp, mountPath: /tmp}
            - {name: credentials, mountPath: /credentials, readOnly: true}
      volumes:
        - {name: tmp, emptyDir: {}}
        - {name: credentials, secret: {secretName: fedbridge-hospital-4, defaultMode: 288}}
  volumeClaimTemplates:
    - metadata: {name: data}
      spec:
        accessModes: [ReadWriteOnce]
        resources: {requests: {storage: "2Gi"}}
    - metadata: {name: cache}
      spec:
        accessModes: [ReadWriteOnce]
        resources: {requests: {storage: "2Gi"}}
---
# Source: fedbridge-hospital/templates/simulation.yaml
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: fedbridge-hospital-5
  namespace: fedbridge
  labels:
    app.kubernetes.io/name: fedbridge-hospital-5
    app.kubernetes.io/instance: fedbridge-hospitals
    app.kubernetes.io/component: hospital
    app.kubernetes.io/part-of: fedbridge
    app.kubernetes.io/version: "0.2.0"
spec:
  replicas: 1
  serviceName: fedbridge-hospital-5
  podManagementPolicy: Parallel
  selector:
    matchLabels:
      app.kubernetes.io/name: fedbridge-hospital-5
      app.kubernetes.io/instance: fedbridge-hospitals
  template:
    metadata:
      labels:
        app.kubernetes.io/name: fedbridge-hospital-5
        app.kubernetes.io/instance: fedbridge-hospitals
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
          resources: {"limits":{"memory":"3Gi"},"requests":{"cpu":"100m","memory":"1Gi"}}
          imagePullPolicy: IfNotPresent
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          ports:
            - {name: api, containerPort: 8704}
          startupProbe: {httpGet: {path: /health/live, port: api, scheme: HTTPS}, periodSeconds: 5, failureThreshold: 120}
          livenessProbe: {httpGet: {path: /health/live, port: api, scheme: HTTPS}, timeoutSeconds: 10, failureThreshold: 6}
          readinessProbe: {httpGet: {path: /health/ready, port: api, scheme: HTTPS}, timeoutSeconds: 10}
          env:
            - {name: FEDBRIDGE_CREDENTIALS, value: /credentials}
            - {name: FEDBRIDGE_CONFIG, value: "/credentials/config.toml"}
            - {name: FEDBRIDGE_DEVICE, value: "cpu"}
            - {name: FEDBRIDGE_PRECISION, value: "auto"}
          volumeMounts:
            - {name: data, mountPath: /data}
            - {name: cache, mountPath: /cache}
            - {name: tmp, mountPath: /tmp}
            - {name: credentials, mountPath: /credentials, readOnly: true}
      volumes:
        - {name: tmp, emptyDir: {}}
        - {name: credentials, secret: {secretName: fedbridge-hospital-5, defaultMode: 288}}
  volumeClaimTemplates:
    - metadata: {name: data}
      spec:
        accessModes: [ReadWriteOnce]
        resources: {requests: {storage: "2Gi"}}
    - metadata: {name: cache}
      spec:
        accessModes: [ReadWriteOnce]
        resources: {requests: {storage: "2Gi"}}
---
# Source: fedbridge-hospital/templates/simulation.yaml
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: fedbridge-hospital-6
  namespace: fedbridge
  labels:
    app.kubernetes.io/name: fedbridge-hospital-6
    app.kubernetes.io/instance: fedbridge-hospitals
    app.kubernetes.io/component: hospital
    app.kubernetes.io/part-of: fedbridge
    app.kubernetes.io/version: "0.2.0"
spec:
  replicas: 1
  serviceName: fedbridge-hospital-6
  podManagementPolicy: Parallel
  selector:
    matchLabels:
      app.kubernetes.io/name: fedbridge-hospital-6
      app.kubernetes.io/instance: fedbridge-hospitals
  template:
    metadata:
      labels:
        app.kubernetes.io/name: fedbridge-hospital-6
        app.kubernetes.io/instance: fedbridge-hospitals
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
          resources: {"limits":{"memory":"3Gi"},"requests":{"cpu":"100m","memory":"1Gi"}}
          imagePullPolicy: IfNotPresent
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          ports:
            - {name: api, containerPort: 8704}
          startupProbe: {httpGet: {path: /health/live, port: api, scheme: HTTPS}, periodSeconds: 5, failureThreshold: 120}
          livenessProbe: {httpGet: {path: /health/live, port: api, scheme: HTTPS}, timeoutSeconds: 10, failureThreshold: 6}
          readinessProbe: {httpGet: {path: /health/ready, port: api, scheme: HTTPS}, timeoutSeconds: 10}
          env:
            - {name: FEDBRIDGE_CREDENTIALS, value: /credentials}
            - {name: FEDBRIDGE_CONFIG, value: "/credentials/config.toml"}
            - {name: FEDBRIDGE_DEVICE, value: "cpu"}
            - {name: FEDBRIDGE_PRECISION, value: "auto"}
          volumeMounts:
            - {name: data, mountPath: /data}
            - {name: cache, mountPath: /cache}
            - {name: tmp, mountPath: /tmp}
            - {name: credentials, mountPath: /credentials, readOnly: true}
      volumes:
        - {name: tmp, emptyDir: {}}
        - {name: credentials, secret: {secretName: fedbridge-hospital-6, defaultMode: 288}}
  volumeClaimTemplates:
    - metadata: {name: data}
      spec:
        accessModes: [ReadWriteOnce]
        resources: {requests: {storage: "2Gi"}}
    - metadata: {name: cache}
      spec:
        accessModes: [ReadWriteOnce]
        resources: {requests: {storage: "2Gi"}}
---
# Source: fedbridge-hospital/templates/simulation.yaml
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: fedbridge-hospital-7
  namespace: fedbridge
  labels:
    app.kubernetes.io/name: fedbridge-hospital-7
    app.kubernetes.io/instance: fedbridge-hospitals
    app.kubernetes.io/component: hospital
    app.kubernetes.io/part-of: fedbridge
    app.kubernetes.io/version: "0.2.0"
spec:
  replicas: 1
  serviceName: fedbridge-hospital-7
  podManagementPolicy: Parallel
  selector:
    matchLabels:
      app.kubernetes.io/name: fedbridge-hospital-7
      app.kubernetes.io/instance: fedbridge-hospitals
  template:
    metadata:
      labels:
        app.kubernetes.io/name: fedbridge-hospital-7
        app.kubernetes.io/instance: fedbridge-hospitals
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
          resources: {"limits":{"memory":"3Gi"},"requests":{"cpu":"100m","memory":"1Gi"}}
          imagePullPolicy: IfNotPresent
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          ports:
            - {name: api, containerPort: 8704}
          startupProbe: {httpGet: {path: /health/live, port: api, scheme: HTTPS}, periodSeconds: 5, failureThreshold: 120}
          livenessProbe: {httpGet: {path: /health/live, port: api, scheme: HTTPS}, timeoutSeconds: 10, failureThreshold: 6}
          readinessProbe: {httpGet: {path: /health/ready, port: api, scheme: HTTPS}, timeoutSeconds: 10}
          env:
            - {name: FEDBRIDGE_CREDENTIALS, value: /credentials}
            - {name: FEDBRIDGE_CONFIG, value: "/credentials/config.toml"}
            - {name: FEDBRIDGE_DEVICE, value: "cpu"}
            - {name: FEDBRIDGE_PRECISION, value: "auto"}
          volumeMounts:
            - {name: data, mountPath: /data}
            - {name: cache, mountPath: /cache}
            - {name: tmp, mountPath: /tmp}
            - {name: credentials, mountPath: /credentials, readOnly: true}
      volumes:
        - {name: tmp, emptyDir: {}}
        - {name: credentials, secret: {secretName: fedbridge-hospital-7, defaultMode: 288}}
  volumeClaimTemplates:
    - metadata: {name: data}
      spec:
        accessModes: [ReadWriteOnce]
        resources: {requests: {storage: "2Gi"}}
    - metadata: {name: cache}
      spec:
        accessModes: [ReadWriteOnce]
        resources: {requests: {storage: "2Gi"}}
---
# Source: fedbridge-hospital/templates/simulation.yaml
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: fedbridge-hospital-8
  namespace: fedbridge
  labels:
    app.kubernetes.io/name: fedbridge-hospital-8
    app.kubernetes.io/instance: fedbridge-hospitals
    app.kubernetes.io/component: hospital
    app.kubernetes.io/part-of: fedbridge
    app.kubernetes.io/version: "0.2.0"
spec:
  replicas: 1
  serviceName: fedbridge-hospital-8
  podManagementPolicy: Parallel
  selector:
    matchLabels:
      app.kubernetes.io/name: fedbridge-hospital-8
      app.kubernetes.io/instance: fedbridge-hospitals
  template:
    metadata:
      labels:
        app.kubernetes.io/name: fedbridge-hospital-8
        app.kubernetes.io/instance: fedbridge-hospitals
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
          resources: {"limits":{"memory":"3Gi"},"requests":{"cpu":"100m","memory":"1Gi"}}
          imagePullPolicy: IfNotPresent
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          ports:
            - {name: api, containerPort: 8704}
          startupProbe: {httpGet: {path: /health/live, port: api, scheme: HTTPS}, periodSeconds: 5, failureThreshold: 120}
          livenessProbe: {httpGet: {path: /health/live, port: api, scheme: HTTPS}, timeoutSeconds: 10, failureThreshold: 6}
          readinessProbe: {httpGet: {path: /health/ready, port: api, scheme: HTTPS}, timeoutSeconds: 10}
          env:
            - {name: FEDBRIDGE_CREDENTIALS, value: /credentials}
            - {name: FEDBRIDGE_CONFIG, value: "/credentials/config.toml"}
            - {name: FEDBRIDGE_DEVICE, value: "cpu"}
            - {name: FEDBRIDGE_PRECISION, value: "auto"}
          volumeMounts:
            - {name: data, mountPath: /data}
            - {name: cache, mountPath: /cache}
            - {name: tmp, mountPath: /tmp}
            - {name: credentials, mountPath: /credentials, readOnly: true}
      volumes:
        - {name: tmp, emptyDir: {}}
        - {name: credentials, secret: {secretName: fedbridge-hospital-8, defaultMode: 288}}
  volumeClaimTemplates:
    - metadata: {name: data}
      spec:
        accessModes: [ReadWriteOnce]
        resources: {requests: {storage: "2Gi"}}
    - metadata: {name: cache}
      spec:
        accessModes: [ReadWriteOnce]
        resources: {requests: {storage: "2Gi"}}
---
# Source: fedbridge-hospital/templates/simulation.yaml
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: fedbridge-hospital-9
  namespace: fedbridge
  labels:
    app.kubernetes.io/name: fedbridge-hospital-9
    app.kubernetes.io/instance: fedbridge-hospitals
    app.kubernetes.io/component: hospital
    app.kubernetes.io/part-of: fedbridge
    app.kubernetes.io/version: "0.2.0"
spec:
  replicas: 1
  serviceName: fedbridge-hospital-9
  podManagementPolicy: Parallel
  selector:
    matchLabels:
      app.kubernetes.io/name: fedbridge-hospital-9
      app.kubernetes.io/instance: fedbridge-hospitals
  template:
    metadata:
      labels:
        app.kubernetes.io/name: fedbridge-hospital-9
        app.kubernetes.io/instance: fedbridge-hospitals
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
          resources: {"limits":{"memory":"3Gi"},"requests":{"cpu":"100m","memory":"1Gi"}}
          imagePullPolicy: IfNotPresent
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          ports:
            - {name: api, containerPort: 8704}
          startupProbe: {httpGet: {path: /health/live, port: api, scheme: HTTPS}, periodSeconds: 5, failureThreshold: 120}
          livenessProbe: {httpGet: {path: /health/live, port: api, scheme: HTTPS}, timeoutSeconds: 10, failureThreshold: 6}
          readinessProbe: {httpGet: {path: /health/ready, port: api, scheme: HTTPS}, timeoutSeconds: 10}
          env:
            - {name: FEDBRIDGE_CREDENTIALS, value: /credentials}
            - {name: FEDBRIDGE_CONFIG, value: "/credentials/config.toml"}
            - {name: FEDBRIDGE_DEVICE, value: "cpu"}
            - {name: FEDBRIDGE_PRECISION, value: "auto"}
          volumeMounts:
            - {name: data, mountPath: /data}
            - {name: cache, mountPath: /cache}
            - {name: tmp, mountPath: /tmp}
            - {name: credentials, mountPath: /credentials, readOnly: true}
      volumes:
        - {name: tmp, emptyDir: {}}
        - {name: credentials, secret: {secretName: fedbridge-hospital-9, defaultMode: 288}}
  volumeClaimTemplates:
    - metadata: {name: data}
      spec:
        accessModes: [ReadWriteOnce]
        resources: {requests: {storage: "2Gi"}}
    - metadata: {name: cache}
      spec:
        accessModes: [ReadWriteOnce]
        resources: {requests: {storage: "2Gi"}}
---
# Source: fedbridge-hospital/templates/simulation.yaml
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: fedbridge-hospital-10
  namespace: fedbridge
  labels:
    app.kubernetes.io/name: fedbridge-hospital-10
    app.kubernetes.io/instance: fedbridge-hospitals
    app.kubernetes.io/component: hospital
    app.kubernetes.io/part-of: fedbridge
    app.kubernetes.io/version: "0.2.0"
spec:
  replicas: 1
  serviceName: fedbridge-hospital-10
  podManagementPolicy: Parallel
  selector:
    matchLabels:
      app.kubernetes.io/name: fedbridge-hospital-10
      app.kubernetes.io/instance: fedbridge-hospitals
  template:
    metadata:
      labels:
        app.kubernetes.io/name: fedbridge-hospital-10
        app.kubernetes.io/instance: fedbridge-hospitals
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
          resources: {"limits":{"memory":"3Gi"},"requests":{"cpu":"100m","memory":"1Gi"}}
          imagePullPolicy: IfNotPresent
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          ports:
            - {name: api, containerPort: 8704}
          startupProbe: {httpGet: {path: /health/live, port: api, scheme: HTTPS}, periodSeconds: 5, failureThreshold: 120}
          livenessProbe: {httpGet: {path: /health/live, port: api, scheme: HTTPS}, timeoutSeconds: 10, failureThreshold: 6}
          readinessProbe: {httpGet: {path: /health/ready, port: api, scheme: HTTPS}, timeoutSeconds: 10}
          env:
            - {name: FEDBRIDGE_CREDENTIALS, value: /credentials}
            - {name: FEDBRIDGE_CONFIG, value: "/credentials/config.toml"}
            - {name: FEDBRIDGE_DEVICE, value: "cpu"}
            - {name: FEDBRIDGE_PRECISION, value: "auto"}
          volumeMounts:
            - {name: data, mountPath: /data}
            - {name: cache, mountPath: /cache}
            - {name: tmp, mountPath: /tmp}
            - {name: credentials, mountPath: /credentials, readOnly: true}
      volumes:
        - {name: tmp, emptyDir: {}}
        - {name: credentials, secret: {secretName: fedbridge-hospital-10, defaultMode: 288}}
  volumeClaimTemplates:
    - metadata: {name: data}
      spec:
        accessModes: [ReadWriteOnce]
        resources: {requests: {storage: "2Gi"}}
    - metadata: {name: cache}
      spec:
        accessModes: [ReadWriteOnce]
        resources: {requests: {storage: "2Gi"}}
