tests:
  - name: writes stay in the notes
    grant: laptop
    steps:
      - {tool: write_file, args: {path: /srv/project/notes/today.md}, expect: allow}
      - {tool: write_file, args: {path: /srv/project/notes/../main.go}, expect: deny, reason: rule}
      - {tool: move_file, expect: deny, reason: hidden}
