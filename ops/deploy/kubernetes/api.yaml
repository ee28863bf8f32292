apiVersion: apps/v1
kind: Deployment
metadata:
  name: api
spec:
  replicas: 2
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  selector:
    matchLabels: {app: backlot-api}
  template:
    metadata:
      labels: {app: backlot-api}
      annotations: {prometheus.io/scrape: "true", prometheus.io/port: "8000"}
    spec:
      serviceAccountName: backlot
      enableServiceLinks: false
      terminationGracePeriodSeconds: 80
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app: backlot-api}
        - maxSkew: 1
          topologyKey: topology.kubernetes.io/zone
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app: backlot-api}
      containers:
        - name: api
          image: backlot
          # IPv4 and IPv6 alike. Only nodes whose kernel has no IPv6 at all need 0.0.0.0.
          command: [backlot, serve, --no-workers, --host, "::"]
          envFrom:
            - configMapRef: {name: backlot}
            - secretRef: {name: backlot-store, optional: true}
            - secretRef: {name: backlot-keys}
          ports:
            - {name: http, containerPort: 8000}
          resources:
            # It also decodes uploads, joins sequences and encodes other formats, two jobs at a time.
            requests: {cpu: "4", memory: 4Gi}
            limits: {memory: 10Gi} # The decoder of one large video may take 4 GiB.
          # Not /readyz, which fails while no GPU is warm: jobs must be accepted and read then too.
          readinessProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 5
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
            failureThreshold: 6
          lifecycle:
            preStop: # Until the Service has stopped sending it requests.
              exec: {command: [sleep, "10"]}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: tmp, mountPath: /tmp} # Uploads wait here, and a live session's video is joined.
      volumes:
        - name: tmp
          emptyDir: {sizeLimit: 20Gi}
---
apiVersion: v1
kind: Service
metadata:
  name: api
  labels: {app: backlot-api}
spec:
  selector: {app: backlot-api}
  ports:
    - {name: http, port: 8000, targetPort: http}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: api
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app: backlot-api}
