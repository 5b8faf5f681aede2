apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: tandem
  labels: {app.kubernetes.io/name: tandem}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: tandem}
  minReplicas: 3
  maxReplicas: 10
  metrics:
    - type: Resource
      resource:
        name: cpu
        target: {type: Utilization, averageUtilization: 70}
  behavior:
    # One at a time, since each removal makes that replica's clients connect again.
    scaleDown:
      policies:
        - {type: Pods, value: 1, periodSeconds: 120}
