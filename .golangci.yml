version: "2"

run:
  tests: true

linters:
  default: standard
  disable: [govet] # go vet runs by itself
  enable: [depguard, errorlint, gocritic, misspell, nolintlint, revive, unconvert, unparam]
  exclusions:
    presets: [std-error-handling] # errors from Close, Flush, Remove and printing
  settings:
    nolintlint:
      require-explanation: true
      require-specific: true
    staticcheck:
      # Left out: comments on every exported name, what revive checks already, and shortening x.Embedded.Field.
      checks: [all, -ST1000, -ST1003, -ST1016, -ST1020, -ST1021, -ST1022, -QF1008]
    revive:
      rules:
        - name: blank-imports
        - name: context-keys-type
        - name: dot-imports
        - name: error-return
        - name: error-strings
        - name: errorf
        - name: increment-decrement
        - name: indent-error-flow
        - name: package-comments
        - name: range
        - name: receiver-naming
        - name: superfluous-else
        - name: time-naming
        - name: unexported-return
        - name: unreachable-code
        - name: var-declaration
        - name: var-naming
        - name: context-as-argument
          arguments: [{allowTypesBefore: "*testing.T,testing.TB"}]
    # The layout: imports point down this list. Each rule names a folder and, after the "!", the folders that may
    # import it, which are itself and those above it. A folder that is not listed may import none of the others.
    depguard:
      rules:
        cli:
          files: ["**/internal/**", "!**/internal/cli/**"]
          deny: [{pkg: github.com/terrace/terrace/internal/cli$, desc: &up imports point down the layout}, {pkg: github.com/terrace/terrace/internal/cli/, desc: *up}]
        client:
          files: ["**/internal/**", "!**/internal/{cli,client}/**"]
          deny: [{pkg: github.com/terrace/terrace/internal/client, desc: *up}]
        server:
          files: ["**/internal/**", "!**/internal/{cli,client,server}/**"]
          deny: [{pkg: github.com/terrace/terrace/internal/server, desc: *up}]
        forge:
          files: ["**/internal/**", "!**/internal/{cli,client,server,forge}/**"]
          deny: [{pkg: github.com/terrace/terrace/internal/forge, desc: *up}]
        notify:
          files: ["**/internal/**", "!**/internal/{cli,client,server,forge,notify}/**"]
          deny: [{pkg: github.com/terrace/terrace/internal/notify, desc: *up}]
        report:
          files: ["**/internal/**", "!**/internal/{cli,client,server,forge,notify,report}/**"]
          deny: [{pkg: github.com/terrace/terrace/internal/report, desc: *up}]
        pipeline:
          files: ["**/internal/**", "!**/internal/{cli,client,server,forge,notify,report,pipeline}/**"]
          deny: [{pkg: github.com/terrace/terrace/internal/pipeline, desc: *up}]
        backend:
          files: ["**/internal/**", "!**/internal/{cli,client,server,forge,notify,report,pipeline,backend}/**"]
          deny: [{pkg: github.com/terrace/terrace/internal/backend, desc: *up}]
        store:
          files: ["**/internal/**", "!**/internal/{cli,client,server,forge,notify,report,pipeline,backend,store}/**"]
          deny: [{pkg: github.com/terrace/terrace/internal/store, desc: *up}]
        engine:
          files: ["**/internal/**", "!**/internal/{cli,client,server,forge,notify,report,pipeline,backend,store,engine}/**"]
          deny: [{pkg: github.com/terrace/terrace/internal/engine, desc: *up}]
        check:
          files: ["**/internal/**", "!**/internal/{cli,client,server,forge,notify,report,pipeline,backend,store,engine,check}/**"]
          deny: [{pkg: github.com/terrace/terrace/internal/check, desc: *up}]
        identity:
          files: ["**/internal/**", "!**/internal/{cli,client,server,forge,notify,report,pipeline,backend,store,engine,check,identity}/**"]
          deny: [{pkg: github.com/terrace/terrace/internal/identity, desc: *up}]
        format:
          files: ["**/internal/**", "!**/internal/{cli,client,server,forge,notify,report,pipeline,backend,store,engine,check,identity,format}/**"]
          deny: [{pkg: github.com/terrace/terrace/internal/format, desc: *up}]
        generate:
          files: ["**/internal/**", "!**/internal/{cli,client,server,forge,notify,report,pipeline,backend,store,engine,check,identity,format,generate}/**"]
          deny: [{pkg: github.com/terrace/terrace/internal/generate, desc: *up}]
        vars:
          files: ["**/internal/**", "!**/internal/{cli,client,server,forge,notify,report,pipeline,backend,store,engine,check,identity,format,generate,vars}/**"]
          deny: [{pkg: github.com/terrace/terrace/internal/vars, desc: *up}]
        config:
          files: ["**/internal/**", "!**/internal/{cli,client,server,forge,notify,report,pipeline,backend,store,engine,check,identity,format,generate,vars,config}/**"]
          deny: [{pkg: github.com/terrace/terrace/internal/config, desc: *up}]
        run:
          files: ["**/internal/**", "!**/internal/{cli,client,server,forge,notify,report,pipeline,backend,store,engine,check,identity,format,generate,vars,config,run}/**"]
          deny: [{pkg: github.com/terrace/terrace/internal/run, desc: *up}]
        module:
          files: ["**/internal/**", "!**/internal/{cli,client,server,forge,notify,report,pipeline,backend,store,engine,check,identity,format,generate,vars,config,run,module}/**"]
          deny: [{pkg: github.com/terrace/terrace/internal/module, desc: *up}]
        funcs:
          files: ["**/internal/**", "!**/internal/{cli,client,server,forge,notify,report,pipeline,backend,store,engine,check,identity,format,generate,vars,config,run,module,funcs}/**"]
          deny: [{pkg: github.com/terrace/terrace/internal/funcs, desc: *up}]
        evaluator:
          files: ["**/internal/**", "!**/internal/{cli,client,server,forge,notify,report,pipeline,backend,store,engine,check,identity,format,generate,vars,config,run,module,funcs,evaluator}/**"]
          deny: [{pkg: github.com/terrace/terrace/internal/evaluator, desc: *up}]
        stack:
          files: ["**/internal/**", "!**/internal/{cli,client,server,forge,notify,report,pipeline,backend,store,engine,check,identity,format,generate,vars,config,run,module,funcs,evaluator,stack}/**"]
          deny: [{pkg: github.com/terrace/terrace/internal/stack, desc: *up}]
        change:
          files: ["**/internal/**", "!**/internal/{cli,client,server,forge,notify,report,pipeline,backend,store,engine,check,identity,format,generate,vars,config,run,module,funcs,evaluator,stack,change}/**"]
          deny: [{pkg: github.com/terrace/terrace/internal/change, desc: *up}]
        source:
          files: ["**/internal/**", "!**/internal/{cli,client,server,forge,notify,report,pipeline,backend,store,engine,check,identity,format,generate,vars,config,run,module,funcs,evaluator,stack,change,source}/**", "!**/internal/filedeps/*_test.go"]
          deny: [{pkg: github.com/terrace/terrace/internal/source, desc: *up}]
        filedeps:
          files: ["**/internal/**", "!**/internal/{cli,client,server,forge,notify,report,pipeline,backend,store,engine,check,identity,format,generate,vars,config,run,module,funcs,evaluator,stack,change,source,filedeps}/**"]
          deny: [{pkg: github.com/terrace/terrace/internal/filedeps, desc: *up}]
        redact:
          files: ["**/internal/**", "!**/internal/{cli,client,server,forge,notify,report,pipeline,backend,store,engine,check,identity,format,generate,vars,config,run,module,funcs,evaluator,stack,change,source,filedeps,redact}/**"]
          deny: [{pkg: github.com/terrace/terrace/internal/redact, desc: *up}]
        addr:
          files: ["**/internal/**", "!**/internal/{cli,client,server,forge,notify,report,pipeline,backend,store,engine,check,identity,format,generate,vars,config,run,module,funcs,evaluator,stack,change,source,filedeps,redact,addr}/**"]
          deny: [{pkg: github.com/terrace/terrace/internal/addr, desc: *up}]
        diag:
          files: ["**/internal/**", "!**/internal/{cli,client,server,forge,notify,report,pipeline,backend,store,engine,check,identity,format,generate,vars,config,run,module,funcs,evaluator,stack,change,source,filedeps,redact,addr,sandbox,diag}/**"]
          deny: [{pkg: github.com/terrace/terrace/internal/diag, desc: *up}]
        testenv:
          files: [$all, "!$test", "!**/test/rig/**"]
          deny: [{pkg: github.com/terrace/terrace/internal/testenv, desc: it is for test files only}]

formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/terrace/terrace]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
