apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: tollgate
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/name: tollgate}
