grant: coding-agent
tests:
  - name: pushes go to the agent's own branches
    steps:
      - {tool: push_files, args: {branch: fix/login-loop, files: &files [{path: src/login.go}]}, expect: allow}
      - {tool: push_files, args: {branch: main, files: *files}, expect: deny, rule: /tools/push_files/rules/0, message: protected}
      - {tool: push_files, args: {branch: refs/heads/main, files: *files}, expect: deny, rule: /tools/push_files/rules/1}
      # With no branch, a server may push to the default one.
      - {tool: push_files, args: {files: *files}, expect: deny, reason: rule}

  - name: one workflow file spoils a push
    steps:
      - tool: push_files
        args: {branch: fix/ci, files: [{path: README.md}, {path: .github/workflows/release.yml}]}
        expect: deny
        message: people only

  - name: pull requests are counted by repository
    steps:
      - {tool: create_pull_request, args: {owner: acme, repo: shop}, repeat: 3, expect: allow, remaining: {pull_requests: 0}}
      - advance: 20m
      - {tool: create_pull_request, args: {owner: Acme, repo: SHOP}, expect: deny, reason: rate_limited, retry_after: 40m}
      - {tool: create_pull_request, args: {owner: acme, repo: docs}, expect: allow, remaining: {pull_requests: 2}}
      - {tool: create_pull_request, args: {owner: acme}, expect: deny, reason: invalid_arguments}

  - name: searches are rationed
    steps:
      - {tool: search_code, repeat: 30, expect: allow}
      - {tool: search_code, expect: deny, retry_after: 1m}

  - name: every matching pattern applies
    steps:
      - {tool: list_branches, expect: allow, remaining: 299}
      - {tool: list_secrets, expect: deny, message: out of bounds}
      - {tool: delete_branch, expect: deny, reason: hidden}
      - {tool: merge_pull_request, expect: deny, reason: rule, retry_after: none}
      - {tool: transfer_repository, expect: deny, reason: not_listed}
