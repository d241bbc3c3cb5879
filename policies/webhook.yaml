# yaml-language-server: $schema=./schema.json
# Asks a service of your own about every request, reply and tool call.
# Try it:
#   export WEBHOOK_SECRET=$(openssl rand -hex 16)
#   python3 policies/webhook_service.py &
#   make run POLICY=policies/webhook.yaml
version: 1
webhook_secret: ${WEBHOOK_SECRET}
stages:
  - use: webhook
    url: http://127.0.0.1:${WEBHOOK_PORT:-8500}/
    timeout: 2s
  - use: pii
