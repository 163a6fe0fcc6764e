programs:
  a: {command: [db], main: true}
  b: {command: [db], main: true}
