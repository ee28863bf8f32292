# Needs KEDA and the Prometheus Operator, which pays no heed to a pod's prometheus.io annotations.
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: api
  # Its Prometheus must select it. That of kube-prometheus-stack goes by the name of its Helm release:
  # labels: {release: kube-prometheus-stack}
spec:
  selector:
    matchLabels: {app: backlot-api}
  podMetricsEndpoints:
    - {port: http, path: /metrics, interval: 15s}
---
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  name: worker
spec:
  scaleTargetRef: {name: worker}
  minReplicaCount: 1
  maxReplicaCount: 8
  advanced:
    horizontalPodAutoscalerConfig:
      behavior:
        scaleDown: # Loading the model again is slow, so a lull is waited out.
          stabilizationWindowSeconds: 900
          policies: [{type: Pods, value: 1, periodSeconds: 300}]
  triggers:
    - type: prometheus
      metadata:
        serverAddress: http://prometheus-operated.monitoring:9090
        # Every API node reports the whole queue, hence max. One worker for every four unfinished jobs.
        query: max(backlot_jobs_waiting{namespace="backlot"} + backlot_jobs_running{namespace="backlot"})
        threshold: "4"
        # No figures, as when nothing is scraped or Redis is away, is an error that keeps the workers, and not an empty queue.
        ignoreNullValues: "false"
