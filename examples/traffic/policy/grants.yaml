# The agents that the program in the folder above plays. One of them, sales-trial, is left without a policy.
grants:
  - {grant: "support-*", policy: support, tenant: support}
  - {grant: "billing-*", policy: billing, tenant: finance}
  - {grant: "eng-*", policy: engineering, tenant: engineering}
  - {grant: "research-*", policy: research, tenant: research}
