apiVersion: apps/v1
kind: Deployment
metadata:
  name: tandem
  labels: {app.kubernetes.io/name: tandem}
spec:
  # The autoscaler owns the number of replicas.
  selector:
    matchLabels: {app.kubernetes.io/name: tandem}
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 25%}
  minReadySeconds: 5
  template:
    metadata:
      labels: {app.kubernetes.io/name: tandem}
      annotations: {prometheus.io/scrape: "true", prometheus.io/port: "9901"}
    spec:
      terminationGracePeriodSeconds: 80
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/name: tandem}
      containers:
        - name: gateway
          image: tandem
          args: [run, --config, /etc/tandem/gateway.yaml, --watch]
          env:
            - name: TANDEM_ADMIN_TOKEN
              valueFrom:
                secretKeyRef: {name: tandem, key: admin-token, optional: true}
          ports:
            - {name: http, containerPort: 8080}
            - {name: admin, containerPort: 9901}
          readinessProbe:
            httpGet: {path: /readyz, port: admin}
            periodSeconds: 2
            timeoutSeconds: 2
            failureThreshold: 3
          # Patient, since a restart loses every held request.
          livenessProbe:
            httpGet: {path: /healthz, port: admin}
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 6
          resources:
            requests: {cpu: 500m, memory: 256Mi}
            # The numbers of reactors and workers follow the CPU limit.
            limits: {cpu: "2", memory: 1Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            # Not a subPath, which Kubernetes never updates.
            - {name: config, mountPath: /etc/tandem, readOnly: true}
      volumes:
        - name: config
          configMap: {name: tandem}
