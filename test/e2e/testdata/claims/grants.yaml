grants:
  - {grant: alice, policy: staff, token_sha256: "4d1566a1d7df42a8517456d60ea06ed284e535cfe4c956aa6ee172dbcdf945f7"}
  - {grant: "*", match: {groups: finance}, policy: finance}
  - {grant: "*@example.com", policy: staff}
