apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: handrail
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: handrail}
  minReplicas: 2
  maxReplicas: 10
  metrics:
    - type: Resource
      resource:
        name: cpu
        target: {type: Utilization, averageUtilization: 60}
  behavior:
    # Slowly, since each pod that goes may interrupt its longest streams.
    scaleDown:
      stabilizationWindowSeconds: 600
      policies:
        - {type: Pods, value: 1, periodSeconds: 180}
