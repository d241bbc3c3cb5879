version: 1
admin_key: the-admin-key-for-tests
approvals: {timeout: 8m, notify: "http://127.0.0.1:9/approvals"}
tools:
  run_job: {run: script}
  move_doc: {read: from, write: [to], delete: from}
  get_page: {fetch: request.url}
stages:
  - use: tool_rules
    rules:
      - {run: "git push origin feature/*", action: allow}
      - {pack: [destructive, credentials, downloads]}
      - {pack: publishing, action: ask}
      - {read: "**/.env.production", write: ["**/*.lock"], delete: "**/.git"}
      - {fetch: ["*.paste.example"]}
      - {opaque: true, action: ask}
      - {when: "size(effects.hosts) > 3"}
  - {use: pii, restore_in_urls: ["*.example.com"]}
