# Holds the buckets of the shared rate limits. Losing them only gives callers a fresh burst, so it
# has one pod and no disk.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: tandem-redis
  labels: {app.kubernetes.io/name: tandem-redis}
spec:
  replicas: 1
  # Two at once would each count a part of the requests.
  strategy: {type: Recreate}
  selector:
    matchLabels: {app.kubernetes.io/name: tandem-redis}
  template:
    metadata:
      labels: {app.kubernetes.io/name: tandem-redis}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: redis
          image: redis:8-alpine
          # When it is full, the buckets that are nearest to full again give way.
          command: [redis-server, --save, "", --protected-mode, "no", --maxmemory, 128mb, --maxmemory-policy, volatile-ttl]
          ports:
            - {name: redis, containerPort: 6379}
          readinessProbe:
            tcpSocket: {port: redis}
            periodSeconds: 2
          resources:
            requests: {cpu: 100m, memory: 64Mi}
            limits: {memory: 256Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
---
apiVersion: v1
kind: Service
metadata:
  name: tandem-redis
  labels: {app.kubernetes.io/name: tandem-redis}
spec:
  selector: {app.kubernetes.io/name: tandem-redis}
  ports:
    - {name: redis, port: 6379, targetPort: redis}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: tandem-redis
  labels: {app.kubernetes.io/name: tandem-redis}
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: tandem-redis}
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector:
            matchLabels: {app.kubernetes.io/name: tandem}
      ports:
        - {port: 6379}
