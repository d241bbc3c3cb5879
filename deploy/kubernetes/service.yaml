apiVersion: v1
kind: Service
metadata:
  name: handrail
spec:
  selector: {app.kubernetes.io/name: handrail}
  ports:
    - {name: http, port: 8400, targetPort: http}
