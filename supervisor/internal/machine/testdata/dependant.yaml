programs:
  db: {command: [db], main: true}
  job: {command: [job], ready: "tcp://127.0.0.1:1", restart: never}
  report: {command: [report], after: [job], restart: always, backoff: 0, max-restarts: unlimited}
