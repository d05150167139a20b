grants:
  - {grant: "*", server: closed, deny: true}
  - {grant: alice, policy: default, token_sha256: "4d1566a1d7df42a8517456d60ea06ed284e535cfe4c956aa6ee172dbcdf945f7"}
  - {grant: bob, policy: default, token_sha256: "c8258ff6b71789efe9c0371433bac953652370c1282f9823825b913e2c9a89c4"}
