grants:
  - {grant: alice, policy: default}

tokens:
  # The token is "example-token". Make a real one with: tollgate grant new alice
  - {grant: alice, token_sha256: "4d1566a1d7df42a8517456d60ea06ed284e535cfe4c956aa6ee172dbcdf945f7"}
