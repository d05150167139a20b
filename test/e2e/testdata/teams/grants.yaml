grants:
  - {grant: ci-retired, deny: true}
  - {grant: ci-big, policy: ci, max: {pushes: 5}}
  - {grant: "ci-*", server: git, policy: ci, tenant: platform}
