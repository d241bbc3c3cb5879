version: 1
tools:
  get_balance: {result: trusted}
  read_inbox: {result: mixed}
  get_page: {result: untrusted, targets: url}
  create_note: {result: trusted, targets: []}
  delete_file: {result: trusted, targets: [file_id], irreversible: true}
stages:
  - {use: provenance, trusted: ["*@example.com"], strict: true, action: end}
