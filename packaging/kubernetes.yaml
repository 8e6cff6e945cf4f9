# One daemon, from an image that the Dockerfile built. First create its secret:
#   kubectl create secret generic maintd --from-literal=MAINTD_TOKEN=... --from-literal=LAKE_TOKEN=...
apiVersion: v1
kind: ConfigMap
metadata:
  name: maintd
data:
  maintd.toml: |
    state_dir = "/var/lib/maintd/state"

    [daemon]
    listen = "0.0.0.0:7655"
    token = "${MAINTD_TOKEN}"

    [limits]
    memory = "1GiB"
    spill_size = "10GiB"

    [catalogs.lake]
    format = "iceberg"
    type = "rest"
    uri = "https://catalog.example.com"
    warehouse = "lake"
    properties = { token = "${LAKE_TOKEN}" }

    [[rules]]
    tables = "lake.*"
    jobs = ["compact", "compact-manifests"]
---
apiVersion: v1
kind: Service
metadata:
  name: maintd
spec:
  selector: {app: maintd}
  ports:
    - {name: http, port: 7655, targetPort: http}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: maintd
spec:
  serviceName: maintd
  replicas: 1
  selector:
    matchLabels: {app: maintd}
  template:
    metadata:
      labels: {app: maintd}
    spec:
      terminationGracePeriodSeconds: 660 # above daemon.drain_timeout
      securityContext: {runAsNonRoot: true, runAsUser: 10001, fsGroup: 10001, fsGroupChangePolicy: OnRootMismatch}
      containers:
        - name: maintd
          image: maintd:dev
          env:
            - {name: XDG_CACHE_HOME, value: /tmp/cache}
          envFrom:
            - secretRef: {name: maintd}
          ports:
            - {name: http, containerPort: 7655}
          livenessProbe:
            httpGet: {path: /healthz, port: http}
          readinessProbe:
            httpGet: {path: /readyz, port: http}
          resources:
            requests: {cpu: "2", memory: 3Gi}
            limits: {memory: 3Gi} # limits.memory, and table metadata and plugins on top
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: config, mountPath: /etc/maintd} # a change is taken up without a restart
            - {name: state, mountPath: /var/lib/maintd}
            - {name: scratch, mountPath: /tmp}
      volumes:
        - name: config
          configMap: {name: maintd}
        - name: scratch
          emptyDir: {sizeLimit: 12Gi}
  volumeClaimTemplates:
    - metadata:
        name: state
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 5Gi}
