tokens:
  - {name: on-call, role: admin, token: the-token-of-an-admin}
  - {name: reviewer, role: approver, token: the-token-of-an-approver}
  - {name: auditor, role: viewer, token: the-token-of-a-viewer}
