# autoscaling.yaml sets the number of replicas.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: worker
spec:
  strategy: # A new pod needs the GPUs of an old one.
    rollingUpdate: {maxUnavailable: 1, maxSurge: 0}
  progressDeadlineSeconds: 3600
  selector:
    matchLabels: {app: backlot-worker}
  template:
    metadata:
      labels: {app: backlot-worker}
    spec:
      serviceAccountName: backlot
      enableServiceLinks: false
      # SIGTERM hands jobs back with their resume points, within BACKLOT_DRAIN_SECONDS.
      terminationGracePeriodSeconds: 80
      affinity:
        nodeAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            nodeSelectorTerms: # NVIDIA's label, or GKE's.
              - matchExpressions: [{key: nvidia.com/gpu.product, operator: In, values: [NVIDIA-B200]}]
              - matchExpressions: [{key: cloud.google.com/gke-accelerator, operator: In, values: [nvidia-b200]}]
      tolerations:
        - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: worker
          image: backlot
          command: [backlot, worker, --device, cuda, --groups, "1", --group-size, "4"]
          env: # So that `backlot admin hosts drain NODE` outlasts the pod.
            - {name: BACKLOT_HOST_NAME, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}
          envFrom:
            - configMapRef: {name: backlot}
            - secretRef: {name: backlot-store, optional: true}
          resources:
            # Each rank spins on a core, and the encoder must keep up with four GPUs. A CPU limit would pause them all.
            requests: {cpu: "32", memory: 128Gi}
            limits: {nvidia.com/gpu: 4}
          # There is no liveness probe: a worker replaces ranks that hang, and exits if one of its own actors dies.
          readinessProbe:
            exec: {command: [backlot, ready]}
            periodSeconds: 10
            timeoutSeconds: 5
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: models, mountPath: /models, readOnly: true}
            - {name: data, mountPath: /var/lib/backlot}
            - {name: shared-memory, mountPath: /dev/shm}
      volumes:
        - name: models
          persistentVolumeClaim: {claimName: backlot-models, readOnly: true}
        - name: data
          emptyDir: {sizeLimit: 10Gi}
        - name: shared-memory
          emptyDir: {medium: Memory, sizeLimit: 8Gi}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: worker
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow # One that is still loading has no job to lose.
  selector:
    matchLabels: {app: backlot-worker}
