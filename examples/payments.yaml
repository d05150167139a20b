# A support agent that can look things up and make small amends. Amounts are in cents.
version: "1"
default: deny
hide: [create_payout, rotate_api_key]

all_tools:
  limits:
    # Stops a runaway loop. Reads have no other limit, so they go on while Redis is away.
    - {counter: calls, max: 120, window: minute, on_store_error: allow}

tools:
  get_*: {}
  list_*: {}

  create_refund:
    require:
      # Cents add up only within one currency.
      - conditions: [{path: args.currency, op: eq, value: usd}]
        on_deny: Refund in usd only. Hand other currencies to the billing team.
      - conditions:
          - {path: args.amount, op: gt, value: 0}
          - {path: args.amount, op: lte, value: 20000}
        on_deny: A refund is from 1 to 20000 cents. Hand larger ones to the billing team.
    limits:
      - {counter: refunds, max: 5, window: minute}
      # So that a large refund cannot be split into small ones.
      - counter: refunded_per_payment
        max: 20000
        window: 30d
        increment_from: args.amount
        scope: policy
        by: [args.payment_id]
        on_deny: This would refund more than 20000 cents of one payment. Hand it to the billing team.
      # No money moves uncounted, whatever --on-store-error says.
      - &given_back {counter: given_back, max: 50000, window: day, increment_from: args.amount, on_store_error: deny}

  create_credit:
    require:
      - conditions:
          - {path: args.currency, op: eq, value: usd}
          - {path: args.amount, op: lte, value: 5000}
    limits: [*given_back] # one counter, so refunds and credits share a budget

  cancel_subscription:
    approve_if:
      - conditions: []
    approval_timeout: 30m
