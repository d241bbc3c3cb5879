# See docs/guides/deploying.md.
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
    ports: ["127.0.0.1:${HANDRAIL_PORTS:-8400}:8400"]
    depends_on:
      redis: {condition: service_healthy}
      postgres: {condition: service_healthy}
    networks: [default, data]
    read_only: true
    tmpfs: [/tmp]
    cap_drop: [ALL]
    stop_grace_period: 45s  # The policy's drain_timeout, and 15 s to clean up.

  redis:
    image: redis:7-alpine
    command: [redis-server, --appendonly, "yes", --maxmemory, 512mb, --maxmemory-policy, noeviction]
    volumes: ["redis:/data"]
    healthcheck:
      test: [CMD, redis-cli, ping]
      interval: 2s
    networks: [data]

  postgres:
    image: postgres:17-alpine
    environment:
      POSTGRES_USER: handrail
      POSTGRES_DB: handrail
      POSTGRES_HOST_AUTH_METHOD: trust  # Like Redis, it has no port outside the `data` network.
    volumes: ["postgres:/var/lib/postgresql/data"]
    healthcheck:
      # Over TCP: while it sets itself up, it answers only on its socket.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=handrail]
      interval: 2s
    networks: [data]

  prometheus:
    image: prom/prometheus:v3.5.0
    volumes: ["./deploy/prometheus:/etc/prometheus:ro", "prometheus:/prometheus"]
    ports: ["127.0.0.1:9090:9090"]

  grafana:
    image: grafana/grafana:12.1.0
    environment:
      # Anyone on this machine may look. There is no account, so no default password either.
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_AUTH_DISABLE_LOGIN_FORM: "true"
      GF_SECURITY_DISABLE_INITIAL_ADMIN_CREATION: "true"
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_ANALYTICS_CHECK_FOR_UPDATES: "false"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/handrail.json
    volumes:
      - ./deploy/grafana/provisioning:/etc/grafana/provisioning:ro
      - ./deploy/grafana/dashboards:/etc/grafana/dashboards:ro
    ports: ["127.0.0.1:3000:3000"]
    depends_on: [prometheus]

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

networks:
  data: {internal: true}

volumes:
  redis:
  postgres:
  prometheus:
  models:
