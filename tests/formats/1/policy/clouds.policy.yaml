version: 1
default_upstream: seat
upstreams:
  seat: {url: "https://seat.invalid/v1", forward_credentials: true, speaks: [responses]}
  azure: {api: azure, url: "https://azure.invalid", api_version: 2025-04-01-preview, api_key: "${CLOUD_KEY}"}
  bedrock: {api: bedrock, region: eu-west-1, url: "https://bedrock.invalid"}
  vertex: {api: vertex, region: global, project: my-project, url: "https://vertex.invalid/v1"}
