apiVersion: apps/v1
kind: Deployment
metadata:
  name: tollgate
spec:
  replicas: 2
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  template:
    spec:
      automountServiceAccountToken: false
      # Service links would set TOLLGATE_* variables, where Tollgate looks for its flags.
      enableServiceLinks: false
      # Covers --drain-delay, 5 seconds for the last calls, and the flush of spans.
      terminationGracePeriodSeconds: 30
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
            matchLabels: {app.kubernetes.io/name: tollgate}
      containers:
        - name: tollgate
          image: tollgate
          args:
            - serve
            - --policy=/etc/tollgate/policy/policy.yaml
            - --tokens=/etc/tollgate/secret/tokens.yaml
            - --grpc-addr=:7470
            - --http-addr=:7471
            - --ops-addr=:7472
            - --drain-delay=10s
            - --decision-log=-
          env:
            - name: TOLLGATE_REDIS
              valueFrom:
                secretKeyRef: {name: tollgate, key: redis-url}
            - name: TOLLGATE_APPROVAL_WEBHOOK
              valueFrom:
                secretKeyRef: {name: tollgate, key: approval-webhook, optional: true}
            - name: TOLLGATE_WEBHOOK
              valueFrom:
                secretKeyRef: {name: tollgate, key: webhook, optional: true}
          ports:
            - {name: grpc, containerPort: 7470}
            - {name: http, containerPort: 7471}
            - {name: ops, containerPort: 7472}
          readinessProbe:
            httpGet: {path: /readyz, port: ops}
            periodSeconds: 2
          livenessProbe:
            httpGet: {path: /healthz, port: ops}
            timeoutSeconds: 5
          resources:
            # A replica under load takes about 100 MiB, and the limit is twice the worst flood in docs/performance.md.
            # No CPU limit: a throttled call can miss --store-timeout.
            requests: {cpu: 250m, memory: 128Mi}
            limits: {memory: 512Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          # No subPath: a file mounted that way is never updated.
          volumeMounts:
            - {name: policy, mountPath: /etc/tollgate/policy, readOnly: true}
            - {name: secret, mountPath: /etc/tollgate/secret, readOnly: true}
      volumes:
        - name: policy
          configMap: {name: tollgate-policy}
        - name: secret
          secret:
            secretName: tollgate
            items: [{key: tokens.yaml, path: tokens.yaml}]
