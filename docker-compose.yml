# See docs/deploying.md.
services:
  handrail:
    build:
      context: .
      dockerfile: deploy/Dockerfile
    command:
      - serve
      - --host=0.0.0.0
      - --policy=/etc/handrail/policy.yaml
      - --workers=${HANDRAIL_WORKERS:-2}
      - --upstream=${UPSTREAM:-}
    environment:
      HANDRAIL_SECRET: ${HANDRAIL_SECRET:-}
      OPENAI_API_KEY: ${OPENAI_API_KEY:-}
    volumes:
      # The folder, not the file: a mounted file misses saves that replace it.
      - ./deploy/policy:/etc/handrail:ro
    ports: ["127.0.0.1:8400:8400"]
    depends_on:
      redis: {condition: service_healthy}
    read_only: true
    tmpfs: [/tmp]
    cap_drop: [ALL]
    stop_grace_period: 35s

  redis:
    image: redis:7-alpine
    command: [redis-server, --appendonly, "yes", --maxmemory, 512mb, --maxmemory-policy, volatile-lru]
    volumes: ["redis:/data"]
    healthcheck:
      test: [CMD, redis-cli, ping]
      interval: 2s

  prometheus:
    image: prom/prometheus:v3.5.0
    volumes: ["./deploy/prometheus.yml:/etc/prometheus/prometheus.yml:ro"]
    ports: ["127.0.0.1:9090:9090"]

  vllm:
    profiles: [vllm]
    image: vllm/vllm-openai:latest
    command: ["${VLLM_MODEL:-Qwen/Qwen2.5-1.5B-Instruct}", --enable-auto-tool-choice, --tool-call-parser=hermes]
    ipc: host
    volumes: ["models:/root/.cache/huggingface"]
    deploy:
      resources:
        reservations:
          devices: [{driver: nvidia, count: all, capabilities: [gpu]}]

volumes:
  redis:
  models:
