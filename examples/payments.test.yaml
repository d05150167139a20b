grant: support-bot
tests:
  - name: reading is allowed, and moving money out is not
    steps:
      - {tool: get_payment, args: {id: pay_1}, expect: allow}
      - {tool: create_payout, expect: deny, reason: hidden}
      - {tool: delete_customer, expect: deny, reason: not_listed}

  - name: refunds are small and in dollars
    steps:
      - {tool: create_refund, args: {payment_id: pay_1, currency: usd, amount: 20000}, expect: allow}
      - tool: create_refund
        args: {payment_id: pay_2, currency: usd, amount: 20001}
        expect: deny
        rule: /tools/create_refund/require/1
        message: billing team
      - {tool: create_refund, args: {payment_id: pay_2, currency: eur, amount: 100}, expect: deny, message: usd only}

  - name: odd amounts do not slip through
    steps:
      - {tool: create_refund, args: {payment_id: pay_1, currency: usd}, expect: deny, reason: rule}
      - {tool: create_refund, args: {payment_id: pay_1, currency: usd, amount: "90,000"}, expect: deny, reason: invalid_arguments}
      - {tool: create_credit, args: {currency: usd, amount: -500}, expect: deny, reason: invalid_arguments}
      - tool: create_refund
        args_json: '{"payment_id": "pay_1", "currency": "usd", "amount": 1, "amount": 90000}'
        expect: deny
        reason: invalid_arguments

  - name: a large refund cannot be split, even between agents
    steps:
      - {tool: create_refund, args: &half {payment_id: pay_1, currency: usd, amount: 10000}, repeat: 2, expect: allow}
      - advance: 2d
      - {tool: create_refund, args: *half, grant: night-bot, expect: deny, message: one payment, retry_after: 28d}

  - name: refunds and credits share a daily budget
    steps:
      - {tool: create_refund, args: {payment_id: pay_1, currency: usd, amount: 20000}, expect: allow, remaining: {given_back: 30000, refunds: 4}}
      - advance: 6h
      - {tool: create_credit, args: &credit {currency: usd, amount: 5000}, repeat: 6, expect: allow, remaining: {given_back: 0}}
      - {tool: create_credit, args: *credit, expect: deny, reason: rate_limited, retry_after: 18h}
      - advance: 18h # the refund leaves the window, and the credits stay in it
      - {tool: create_credit, args: *credit, expect: allow, remaining: {given_back: 15000}}

  - name: a runaway loop is stopped
    steps:
      - {tool: list_payments, repeat: 120, expect: allow}
      - {tool: get_payment, expect: deny, rule: /all_tools/limits/0}

  - name: a person decides each cancellation
    steps:
      - {tool: cancel_subscription, args: {id: sub_1}, expect: approval_required}
      - approve: true
      - {tool: cancel_subscription, args: {id: sub_1}, expect: allow}
      - {tool: cancel_subscription, args: {id: sub_2}, expect: approval_required}
      - reject: Offer a pause first.
      - {tool: cancel_subscription, args: {id: sub_2}, expect: deny, reason: approval_rejected, message: Offer a pause}
