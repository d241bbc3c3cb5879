version: 1
upstreams:
  mock:
    url: ${MOCK_URL}
models:
  spare: {model: bench-spare}
stages:
  - use: model_call_limit
    per_session: 1000
    per_run: 200
  - use: response_filter
    terms: [Project Falcon, internal use only, 猎鹰计划]
    patterns: ['\bTICKET-\d{4,}']
  - use: fallback
    models: [spare]
  - use: pii
    apply_to: [input, output]
