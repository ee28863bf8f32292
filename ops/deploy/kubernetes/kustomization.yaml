# docs/deployment.md lists what the cluster must already have.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: backlot

resources: [account.yaml, api.yaml, autoscaling.yaml, gateway.yaml, redis.yaml, worker.yaml]

images:
  - {name: backlot, newTag: 0.1.0}

configMapGenerator:
  - name: backlot
    literals:
      - BACKLOT_REDIS=redis+sentinel://redis-member-0:26379,redis-member-1:26379,redis-member-2:26379/backlot
      - BACKLOT_STORE=s3://videos/backlot
      - BACKLOT_PUBLIC_URL=https://videos.example.com
      - BACKLOT_PROFILE=h3
      - BACKLOT_MODEL=MiniMaxAI/MiniMax-H3
      - BACKLOT_REVISION=42ed227ee7df40d41602854ae760620d6eb651fe
      - BACKLOT_DRAIN_SECONDS=60
      # Longer than the hour for which Envoy keeps an idle connection. Closing first would turn requests into errors.
      - BACKLOT_IDLE_SECONDS=3700
  - name: redis-scripts
    files: [redis/members.sh, redis/sentinel.sh, redis/server.sh]
