# A coding agent that works on branches and proposes pull requests. This file is in the rules form.
version: "1"
default: deny

tools:
  get_*: {}
  list_*: {}
  search_code:
    rate_limit: 30/minute

  push_files:
    rules:
      - name: protected branches
        conditions: [{path: args.branch, op: not_in, value: [main, production]}]
        on_deny: That branch is protected. Push to a branch of your own and open a pull request.
      - name: plain branch names, so that refs/heads/main is no way around
        conditions: [{path: args.branch, op: regex, value: "^(feature|fix|docs)/[a-z0-9][a-z0-9-]*$"}]
        on_deny: Name the branch feature/NAME, fix/NAME or docs/NAME, in lower case.
      - name: every file has a path
        conditions: [{path: "args.files[*].path", op: exists}]
      - name: workflows run with the repository's secrets
        action: deny
        conditions: [{path: "args.files[*].path", op: regex, value: '(?i)(^|/)\.github/'}]
        reason: Files under .github are changed by people only.

  create_pull_request:
    rules:
      - rate_limit: {counter: pull_requests, max: 3, window: hour, scope: grant, by: [args.owner, args.repo]}
        on_deny: Three pull requests an hour in one repository is all that reviewers can take.

  merge_pull_request:
    action: deny
    reason: A person merges. Ask for a review instead.

  delete_*:
    hide: true

  # A pattern with rules only restricts: it lists no tool.
  "*_secret*":
    action: deny
    reason: Secrets are out of bounds.

  "*":
    rules:
      - rate_limit: 300/minute
