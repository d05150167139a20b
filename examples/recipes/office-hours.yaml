default: deny
tools:
  deploy:
    require:
      - conditions:
          - expr: now.getDayOfWeek("Europe/Berlin") in [1, 2, 3, 4, 5]
          - expr: now.getHours("Europe/Berlin") >= 9 && now.getHours("Europe/Berlin") < 17
        on_deny: Deploy from Monday to Friday, between 9:00 and 17:00 in Berlin.
