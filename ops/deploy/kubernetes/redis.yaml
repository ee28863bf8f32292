# A primary, two replicas and three Sentinels, so that any one pod may be down. The scripts in redis/ count on three.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: redis
spec:
  serviceName: redis
  replicas: 3
  podManagementPolicy: Parallel # None can start alone.
  minReadySeconds: 15 # The Sentinels look at a replica every 10 s.
  selector:
    matchLabels: {app: backlot-redis}
  template:
    metadata:
      labels: {app: backlot-redis}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 999
        fsGroup: 999
        seccompProfile: {type: RuntimeDefault}
      affinity:
        podAntiAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            - topologyKey: kubernetes.io/hostname
              labelSelector:
                matchLabels: {app: backlot-redis}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: topology.kubernetes.io/zone
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app: backlot-redis}
      containers:
        - name: redis
          image: redis:7.2
          command: [bash, /scripts/server.sh, --maxmemory, 2gb]
          workingDir: /data
          env: &pod-name
            - name: POD_NAME
              valueFrom: {fieldRef: {fieldPath: metadata.name}}
          ports:
            - {name: redis, containerPort: 6379}
          resources: # Rewriting its log takes a second core, and can double its memory.
            requests: {cpu: "2", memory: 4Gi}
          readinessProbe: # A replica counts only once it is in step, so no update or drain takes the next pod too soon.
            exec: {command: [sh, -c, "redis-cli info replication | grep -E 'role:master|master_link_status:up'"]}
            timeoutSeconds: 5
          securityContext: &confined
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts: &mounts
            - {name: data, mountPath: /data}
            - {name: scripts, mountPath: /scripts}
        - name: sentinel
          image: redis:7.2
          command: [bash, /scripts/sentinel.sh]
          workingDir: /data
          env: *pod-name
          ports:
            - {name: sentinel, containerPort: 26379}
          resources:
            requests: {cpu: 100m, memory: 64Mi}
          readinessProbe:
            tcpSocket: {port: sentinel}
          securityContext: *confined
          volumeMounts: *mounts
      volumes:
        - name: scripts
          configMap: {name: redis-scripts}
  volumeClaimTemplates:
    - metadata: {name: data}
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 20Gi}
---
apiVersion: v1
kind: Service
metadata:
  name: redis
spec:
  clusterIP: None
  selector: {app: backlot-redis}
  ports:
    - {name: redis, port: 6379}
---
# An address for each pod that outlasts it.
apiVersion: v1
kind: Service
metadata:
  name: redis-member-0
spec:
  publishNotReadyAddresses: true
  selector: {statefulset.kubernetes.io/pod-name: redis-0}
  ports: [{name: redis, port: 6379}, {name: sentinel, port: 26379}]
---
apiVersion: v1
kind: Service
metadata:
  name: redis-member-1
spec:
  publishNotReadyAddresses: true
  selector: {statefulset.kubernetes.io/pod-name: redis-1}
  ports: [{name: redis, port: 6379}, {name: sentinel, port: 26379}]
---
apiVersion: v1
kind: Service
metadata:
  name: redis-member-2
spec:
  publishNotReadyAddresses: true
  selector: {statefulset.kubernetes.io/pod-name: redis-2}
  ports: [{name: redis, port: 6379}, {name: sentinel, port: 26379}]
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: redis
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app: backlot-redis}
---
# This Redis has no password, so only backlot may reach it.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: redis
spec:
  podSelector:
    matchLabels: {app: backlot-redis}
  ingress:
    - from:
        - podSelector:
            matchExpressions:
              - {key: app, operator: In, values: [backlot-api, backlot-worker, backlot-redis]}
