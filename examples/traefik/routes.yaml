http:
  routers:
    demo:
      rule: Path(`/mcp`)
      middlewares: [add-token, tollgate, drop-headers]
      service: demo
  middlewares:
    add-token: # the proxy's own, if Tollgate runs with --tokens
      headers:
        customRequestHeaders:
          X-Tollgate-Token: '{{ env "TOLLGATE_TOKEN" }}'
    tollgate:
      forwardAuth: # it has no timeout to set
        address: http://127.0.0.1:7471/v1/forward-auth/demo
        forwardBody: true
        maxBodySize: 8388608
        maxResponseBodySize: 1048576
        preserveRequestMethod: true
        trustForwardHeader: false
    drop-headers:
      headers:
        customRequestHeaders:
          Authorization: ""
          X-Tollgate-Token: ""
          Upgrade: "" # nothing after an upgrade would be checked
  services:
    demo:
      loadBalancer:
        passHostHeader: false
        servers:
          - url: http://127.0.0.1:3001
