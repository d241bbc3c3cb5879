apiVersion: apps/v1
kind: Deployment
metadata:
  name: handrail
spec:
  # No `replicas`: the autoscaler owns the number, and each apply would reset it.
  selector:
    matchLabels: {app.kubernetes.io/name: handrail}
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 25%}
  template:
    metadata:
      labels: {app.kubernetes.io/name: handrail}
      annotations: {prometheus.io/scrape: "true", prometheus.io/port: "8400", prometheus.io/path: /metrics}
    spec:
      terminationGracePeriodSeconds: 145  # preStop, the policy's drain_timeout, and 15 s to clean up.
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/name: handrail}
      containers:
        - name: handrail
          image: handrail
          args: [serve, --host=0.0.0.0, --port=8400, --policy=/etc/handrail/policy.yaml]
          ports:
            - {name: http, containerPort: 8400}
          env:
            - {name: HANDRAIL_SECRET, valueFrom: {secretKeyRef: {name: handrail, key: HANDRAIL_SECRET}}}
            - {name: REDIS_URL, valueFrom: {secretKeyRef: {name: handrail, key: REDIS_URL}}}
            - {name: DATABASE_URL, valueFrom: {secretKeyRef: {name: handrail, key: DATABASE_URL}}}
            - {name: OPENAI_API_KEY, valueFrom: {secretKeyRef: {name: handrail, key: OPENAI_API_KEY}}}
            - {name: AGENTS_KEY, valueFrom: {secretKeyRef: {name: handrail, key: AGENTS_KEY}}}
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 2
            failureThreshold: 60
          # Not /readyz: a restart does not mend Redis, and would cut every stream.
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 5
            timeoutSeconds: 3  # Longer than Handrail waits for Redis.
            failureThreshold: 3
          lifecycle:
            # Requests keep coming until every proxy has heard that the pod is going, and after SIGTERM they get 503.
            preStop:
              exec: {command: [sleep, "10"]}
          resources:
            # One worker uses one core. A CPU limit would only add pauses to streams.
            requests: {cpu: "1", memory: 512Mi}
            limits: {memory: 2560Mi}  # Room for four times `max_buffered`.
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            # The folder, with no subPath: a mounted file is never updated.
            - {name: policy, mountPath: /etc/handrail, readOnly: true}
            - {name: tmp, mountPath: /tmp}
            - {name: state, mountPath: /var/lib/handrail}  # Unused with Redis and PostgreSQL.
      volumes:
        - {name: policy, configMap: {name: handrail-policy}}
        - {name: tmp, emptyDir: {sizeLimit: 64Mi}}
        - {name: state, emptyDir: {}}
