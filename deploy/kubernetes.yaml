# Two replicas on a PostgreSQL database of yours. Set `image`, and first run
#   kubectl create secret generic fitline \
#     --from-literal=FITLINE_STORE=postgresql://USER:PASSWORD@HOST/DATABASE \
#     --from-literal=FITLINE_API_KEYS=tenant:key
apiVersion: apps/v1
kind: Deployment
metadata:
  name: fitline
spec:
  replicas: 2
  selector:
    matchLabels: {app: fitline}
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  template:
    metadata:
      labels: {app: fitline}
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "8000"
    spec:
      automountServiceAccountToken: false
      terminationGracePeriodSeconds: 75  # The lame duck and the drain.
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: fitline
          image: fitline:local
          ports:
            - {name: http, containerPort: 8000}
          envFrom:
            - secretRef: {name: fitline}
          env:
            # A pod that stops is still sent requests until every proxy has heard of it.
            - {name: FITLINE_LAME_DUCK_SECONDS, value: "10"}
          startupProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 1
            failureThreshold: 60
          # Not /readyz: all pods share the database, so its outage would take them all out of the
          # Service, although they can still predict from the models that they have in memory.
          readinessProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 5
            timeoutSeconds: 2
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
            failureThreshold: 6
          resources:
            requests: {cpu: "1", memory: 1Gi}
            limits: {memory: 3Gi}  # memory_budget_bytes and cache_bytes follow it.
          securityContext:
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: scratch, mountPath: /tmp}
      volumes:
        - name: scratch
          emptyDir: {}
---
apiVersion: v1
kind: Service
metadata:
  name: fitline
spec:
  selector: {app: fitline}
  ports:
    - {name: http, port: 80, targetPort: http}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: fitline
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app: fitline}
