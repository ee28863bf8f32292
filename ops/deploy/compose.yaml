# Redis, an API node and a worker with four GPUs, on one host. docs/deployment.md has the commands.
name: backlot

x-backlot: &backlot
  image: backlot:0.1.0
  init: true
  restart: unless-stopped
  stop_grace_period: 60s
  depends_on:
    redis: {condition: service_healthy}

x-settings: &settings
  BACKLOT_REDIS: redis://redis
  BACKLOT_STORE: file:///videos
  BACKLOT_PROFILE: ${BACKLOT_PROFILE:-h3}

services:
  api:
    <<: *backlot
    command: [backlot, serve, --no-workers, --host, 0.0.0.0]
    environment:
      <<: *settings
      BACKLOT_ADMIN_KEY: ${BACKLOT_ADMIN_KEY:?choose one, such as the output of openssl rand -hex 24}
    volumes: ["videos:/videos"]
    ports: ["127.0.0.1:8000:8000"]
    healthcheck:
      test: [CMD, curl, --fail, --silent, "http://127.0.0.1:8000/healthz"]

  worker:
    <<: *backlot
    command: [backlot, worker, --device, cuda, --groups, "1", --group-size, "4"]
    environment:
      <<: *settings
      BACKLOT_MODEL: MiniMaxAI/MiniMax-H3
      BACKLOT_REVISION: 42ed227ee7df40d41602854ae760620d6eb651fe
    volumes: ["videos:/videos", "${HF_HOME:-/srv/huggingface}:/models:ro"]
    shm_size: 8g
    ulimits: {memlock: -1}
    deploy:
      resources:
        reservations:
          devices: [{driver: nvidia, count: 4, capabilities: [gpu]}]
    healthcheck:
      test: [CMD, backlot, ready]
      start_period: 30m

  redis:
    image: redis:7.2
    command: [redis-server, --appendonly, "yes", --appendfsync, always, --maxmemory-policy, noeviction]
    restart: unless-stopped
    volumes: ["redis:/data"]
    healthcheck:
      test: [CMD-SHELL, "redis-cli ping | grep PONG"]
      interval: 5s

volumes:
  redis:
  videos: # A new one takes its owner from the folder in the image.
