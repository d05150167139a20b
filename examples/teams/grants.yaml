# Who gets which policy of this folder. The first match wins, and a grant with none is denied.
grants:
  - {grant: support-retired, deny: true}
  - {grant: support-lead, policy: helpdesk, tenant: support, max: {replies: 60}}
  - {grant: "support-*", policy: helpdesk, tenant: support}
  - {grant: "sales-*", policy: helpdesk, tenant: sales}
  - {grant: "report-*", server: tickets, policy: read-only}
