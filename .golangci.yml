version: "2"
run:
  build-tags: [bench, dist, k8s, servers, slow, torture]
  allow-parallel-runners: true
linters:
  default: standard
  enable: [bodyclose, copyloopvar, depguard, errorlint, forbidigo, misspell, nolintlint, unconvert, unparam, usestdlibvars]
  settings:
    # Go's own rule for internal directories keeps the parts of the tree apart. These are the rules that it cannot express.
    depguard:
      rules:
        one-waiter:
          files: ["!$test", "!**/test/**", "!**/examples/**"]
          deny:
            - {pkg: os/exec, desc: "it loses exit statuses beside wait4(-1); start children through the loop"}
            - {pkg: text/template, desc: "it defeats dead-code elimination"}
        decisions-do-no-io:
          files: ["**/supervisor/internal/machine/**", "**/exitcode/*.go", "!$test"]
          list-mode: strict
          allow: [cmp$, fmt$, maps$, slices$, sort$, strconv$, strings$, syscall$, time$,
            github.com/candor-init/candor/exitcode$, github.com/candor-init/candor/signals$,
            github.com/candor-init/candor/internal/database$, github.com/candor-init/candor/internal/model$,
            github.com/candor-init/candor/internal/text$, github.com/candor-init/candor/supervisor/internal/machine/]
    forbidigo:
      analyze-types: true
      forbid:
        - {pattern: '^signal\.Ignore$', msg: "an ignored signal leaks into the child; use Notify"}
        - {pattern: '^os\.StartProcess$', msg: "start children through the loop"}
        - {pattern: '^os\.(Setenv|Unsetenv)$', msg: "the child gets candor's environment unchanged"}
  exclusions:
    presets: [std-error-handling]
    rules:
      - {path: '(_test\.go|^test/|^examples/)', linters: [forbidigo]}
formatters:
  enable: [gofmt]
