# For the filesystem server in .mcp.json: read the project, and write only to its notes.
version: "1"
default: deny
hide: [move_file]

tools:
  list_directory: {}
  read_text_file: {}
  write_file:
    require:
      - conditions: [{path: args.path, op: under, value: [/srv/project/notes]}]
        on_deny: Write under /srv/project/notes only.
    limits:
      - {max: 30, window: minute}
