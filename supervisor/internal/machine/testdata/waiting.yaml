programs:
  vault: {command: [vault], ready: "tcp://127.0.0.1:1"}
  db: {command: [db], main: true, after: [vault]}
