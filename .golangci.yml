version: "2"
run:
  build-tags: [bench, dist, k8s, servers, slow, torture]
  allow-parallel-runners: true
linters:
  default: standard
  enable: [bodyclose, copyloopvar, depguard, errorlint, forbidigo, misspell, nolintlint, unconvert, unparam, usestdlibvars]
  settings:
    depguard:
      rules:
        one-waiter:
          files: ["!$test", "!**/test/**", "!**/testkit/**", "!**/examples/**"]
          deny:
            - {pkg: os/exec, desc: "it loses exit statuses beside wait4(-1); start children through the loop"}
            - {pkg: text/template, desc: "it defeats dead-code elimination"}
        pure-core:
          # A list of what is allowed also keeps out what would bring net/http or YAML along.
          files: ["**/internal/lifecycle/*.go", "**/internal/stop/*.go", "**/internal/clock/*.go", "**/internal/server/*.go", "**/internal/firstboot/*.go", "**/internal/process/*.go", "**/exitcode/*.go", "!$test"]
          list-mode: strict
          allow: [cmp$, fmt$, maps$, slices$, sort$, strconv$, strings$, syscall$, time$,
            github.com/candor-init/candor/exitcode$, github.com/candor-init/candor/signals$,
            github.com/candor-init/candor/internal/clock$, github.com/candor-init/candor/internal/human$,
            github.com/candor-init/candor/internal/model$, github.com/candor-init/candor/internal/process$,
            github.com/candor-init/candor/internal/status$, github.com/candor-init/candor/internal/stop$,
            github.com/candor-init/candor/internal/server$, github.com/candor-init/candor/internal/firstboot$,
            github.com/candor-init/candor/internal/cause$, github.com/candor-init/candor/internal/database$]
        below-the-core:
          files: ["**/internal/model/*.go", "**/internal/status/*.go", "**/internal/history/*.go", "**/internal/human/*.go", "**/internal/cgroup/*.go", "**/signals/*.go",
            "**/internal/cause/*.go", "**/internal/database/*.go", "**/internal/evidence/*.go", "**/internal/memwatch/*.go",
            "**/internal/background/*.go", "**/internal/kernfs/*.go", "**/internal/inbox/*.go", "**/internal/sigaction/*.go", "!$test"]
          deny:
            - {pkg: net/http, desc: "the pure core imports this package"}
            - {pkg: go.yaml.in, desc: "the pure core imports this package"}
            - {pkg: github.com/candor-init/candor/probes, desc: "it brings net/http into the pure core"}
            - {pkg: github.com/candor-init/candor/internal/config, desc: "it brings YAML into the pure core"}
        proc-knows-no-policy:
          files: ["**/internal/proc/*.go"]
          deny:
            - {pkg: github.com/candor-init/candor/internal/lifecycle, desc: "layers point one way"}
            - {pkg: github.com/candor-init/candor/internal/stop, desc: "layers point one way"}
            - {pkg: github.com/candor-init/candor/internal/config, desc: "layers point one way"}
            - {pkg: github.com/candor-init/candor/internal/model, desc: "layers point one way"}
        front-ends-stay-outside:
          files: ["**/supervisor/*.go", "**/internal/lifecycle/*.go", "**/internal/config/*.go"]
          deny:
            - {pkg: github.com/candor-init/candor/internal/supervisord, desc: "the core does not know its front ends"}
            - {pkg: github.com/candor-init/candor/internal/dropin, desc: "the core does not know its front ends"}
    forbidigo:
      analyze-types: true
      forbid:
        - {pattern: '^signal\.Ignore$', msg: "an ignored signal leaks into the child; use Notify"}
        - {pattern: '^os\.StartProcess$', msg: "start children through the loop"}
        - {pattern: '^os\.(Setenv|Unsetenv)$', msg: "the child gets candor's environment unchanged"}
  exclusions:
    presets: [std-error-handling]
    rules:
      - {path: '(_test\.go|^test/|/testkit/|^examples/)', linters: [forbidigo]}
formatters:
  enable: [gofmt]
