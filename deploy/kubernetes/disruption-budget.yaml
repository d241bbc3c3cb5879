apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: handrail
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/name: handrail}
