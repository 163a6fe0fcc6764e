programs:
  db: {command: [db], main: true, ready: "tcp://127.0.0.1:1"}
  exporter: {command: [exporter], after: [db], max-restarts: 1}
  shipper: {command: [shipper]}
