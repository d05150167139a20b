# Agents that share time on quantum hardware, where a job costs as much as it has shots.
version: "1"
default: deny

tools:
  list_backends: {}
  cancel_job: {}
  get_job:
    limits:
      - {counter: polls, max: 6, window: minute, by: [args.job_id], on_deny: The job is queued. Poll it less often.}

  submit_job:
    require:
      - conditions: [{path: args.backend, op: in, value: [ion-trap-32, transmon-128]}]
      - conditions:
          - {path: args.shots, op: gte, value: 1}
          - {path: args.shots, op: lte, value: 10000}
        on_deny: A job has from 1 to 10000 shots.
    # A job must fit all of these, and one that does not is charged to none.
    limits:
      - {counter: jobs, max: 5, window: minute}
      - {counter: hourly_shots, max: 30000, window: hour, increment_from: args.shots}
      - {counter: daily_shots, max: 60000, window: day, increment_from: args.shots}
      # What all agents together may take of each machine.
      - {counter: backend_shots, max: 80000, window: day, increment_from: args.shots, scope: policy, by: [args.backend]}
      # On trial: it reports whom it would have stopped, and stops nobody.
      - {counter: weekly_shots, max: 100000, window: week, increment_from: args.shots, mode: shadow}
