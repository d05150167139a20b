grants:
  - {grant: "*", server: closed, deny: true}
  - {grant: "*", match: {status: [locked, 9007199254740993]}, deny: true}
  - {grant: "*", policy: default}
tokens:
  - {grant: alice, token_sha256: "4d1566a1d7df42a8517456d60ea06ed284e535cfe4c956aa6ee172dbcdf945f7"}
