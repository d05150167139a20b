grants:
  - {grant: "eng-*", server: git, policy: team, tenant: eng, max: {everyone: 50}}
  - {grant: "ops-*", policy: other}
  - {grant: "*", server: git, policy: team, tenant: rest}
