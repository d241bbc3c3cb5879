version: 1
stages:
  - {use: repair_history, result: No result.}
  - {use: replace_media, kinds: [image, audio, video, file], note: "No {kind}."}
  - {use: model_refusal, models: [another], action: end}
  - {use: resume_turn, max_resumes: 3}
  - {use: retry, end_with: Try again later.}
  - use: route
    model: small
    choose: {among: {small: Small talk., large: Proofs.}, model: small, prompt: Choose., timeout: 5s}
  - {use: context_edit, clear_arguments: true}
  - {use: tool_selector, prompt: Choose tools., attempts: 2}
  - use: tool_search
    tools: [crm_*]
    always_include: [crm_help]
    max_results: 3
    model: embedder
    threshold: 0.3
    timeout: 5s
    at_provider: true
    tool_name: find_tools
    description: Finds tools.
  - {use: file_search, folder: ../local, exclude: ["*.sql"], max_file_size: 1MB, max_output: 8KB, timeout: 5s}
  - {use: tool_judge, tools: [send_*], rubric: Only to customers., model: small, threshold: 0.7, action: end, timeout: 5s}
  - {use: shell, tool_name: bash, description: Runs a command.}
  - {use: todo_list, description: Keeps your plan.}
