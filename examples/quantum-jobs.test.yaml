grant: chemistry-agent
tests:
  - name: a job names a known machine and a sensible number of shots
    steps:
      - {tool: submit_job, args: {backend: ion-trap-32, shots: 4000}, expect: allow, remaining: {jobs: 4, hourly_shots: 26000}}
      - {tool: submit_job, args: {backend: ion-trap-32, shots: 10001}, expect: deny, message: 10000 shots}
      - {tool: submit_job, args: {backend: prototype, shots: 10}, expect: deny, rule: /tools/submit_job/require/0}

  - name: the limit with the longest wait answers, and a refused job costs nothing
    steps:
      - {tool: submit_job, args: &large {backend: ion-trap-32, shots: 10000}, repeat: 3, expect: allow}
      - {tool: submit_job, args: *large, expect: deny, rule: /tools/submit_job/limits/1, retry_after: 1h, remaining: {jobs: 2, daily_shots: 30000}}
      - advance: 1h
      - {tool: submit_job, args: *large, repeat: 3, expect: allow}
      - {tool: submit_job, args: *large, expect: deny, rule: /tools/submit_job/limits/2, retry_after: 23h}

  - name: agents share each machine
    steps:
      - {tool: submit_job, args: *large, repeat: 3, expect: allow}
      - {tool: submit_job, args: *large, grant: finance-agent, repeat: 3, expect: allow}
      - {tool: submit_job, args: *large, grant: routing-agent, repeat: 2, expect: allow, remaining: {backend_shots: 0}}
      - {tool: submit_job, args: *large, grant: routing-agent, expect: deny, rule: /tools/submit_job/limits/3}
      - {tool: submit_job, args: {backend: transmon-128, shots: 10000}, grant: routing-agent, expect: allow}

  - name: the weekly limit only reports
    steps:
      - {tool: submit_job, args: *large, repeat: 3, expect: allow}
      - advance: 1d
      - {tool: submit_job, args: *large, repeat: 3, expect: allow}
      - advance: 1d
      - {tool: submit_job, args: *large, repeat: 3, expect: allow}
      - advance: 1d
      - {tool: submit_job, args: *large, expect: allow, shadow: allow}
      - {tool: submit_job, args: *large, expect: allow, shadow: deny}

  - name: polling is limited for each job
    steps:
      - {tool: get_job, args: {job_id: 17}, repeat: 6, expect: allow}
      - {tool: get_job, args: {job_id: 17}, expect: deny, message: less often}
      - {tool: get_job, args: {job_id: 18}, expect: allow}
