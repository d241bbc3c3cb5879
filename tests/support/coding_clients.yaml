# How each client, at the version in tests/clients/package.json, names its tools and their arguments.
# `script` is the input of a custom tool, whose values are JavaScript strings. A `deferred` tool is declared once
# the model has searched for it.
claude:
  api: messages
  tools:
    run: {name: Bash, arguments: {command: "{command}", description: Take the next step}}
    read: {name: Read, arguments: {file_path: "{path}"}}
    write: {name: Write, arguments: {file_path: "{path}", content: "{text}"}}
    edit: {name: Edit, arguments: {file_path: "{path}", old_string: "{old}", new_string: "{new}"}}
    fetch: {name: WebFetch, deferred: true, arguments: {url: "{url}", prompt: Sum it up}}
codex:
  api: responses
  tools:
    run: {name: exec, script: "const done = await tools.exec_command({cmd: %(command)s});\ntext(done.output);"}
    read: {name: exec, script: "text((await tools.exec_command({cmd: %(cat)s})).output);"}
    patch: {name: exec, script: "text(await tools.apply_patch(%(patch)s));"}
opencode:
  api: chat
  tools:
    run: {name: bash, arguments: {command: "{command}"}}
    read: {name: read, arguments: {filePath: "{path}"}}
    write: {name: write, arguments: {filePath: "{path}", content: "{text}"}}
    edit: {name: edit, arguments: {filePath: "{path}", oldString: "{old}", newString: "{new}"}}
    fetch: {name: webfetch, arguments: {url: "{url}", format: text}}
