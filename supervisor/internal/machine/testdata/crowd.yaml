programs:
  db: {command: [db], main: true}
  a: {command: [a]}
  b: {command: [b]}
  c: {command: [c]}
