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
    # The layers of docs/architecture.md, from the top. Each rule denies one layer to all files but its own and those of
    # the layers above it. A folder that is in no layer may import none of them.
    depguard:
      rules:
        cli:
          files: [&all "**/internal/**", &cli "!**/internal/{cli,hcp}/**"]
          deny:
            - {pkg: github.com/terrace/terrace/internal/cli, desc: &up imports point down the layers}
            - {pkg: github.com/terrace/terrace/internal/hcp, desc: *up}
        client:
          files: [*all, *cli, &client "!**/internal/client/**"]
          deny:
            - {pkg: github.com/terrace/terrace/internal/client, desc: *up}
        server:
          files: [*all, *cli, *client, &server "!**/internal/server/**"]
          deny:
            - {pkg: github.com/terrace/terrace/internal/server, desc: *up}
        integrations:
          files: [*all, *cli, *client, *server, &integrations "!**/internal/{forge,notify}/**"]
          deny:
            - {pkg: github.com/terrace/terrace/internal/forge, desc: *up}
            - {pkg: github.com/terrace/terrace/internal/notify, desc: *up}
        report:
          files: [*all, *cli, *client, *server, *integrations, &report "!**/internal/report/**"]
          deny:
            - {pkg: github.com/terrace/terrace/internal/report, desc: *up}
        pipeline:
          files: [*all, *cli, *client, *server, *integrations, *report, &pipeline "!**/internal/pipeline/**"]
          deny:
            - {pkg: github.com/terrace/terrace/internal/pipeline, desc: *up}
        compose:
          files: [*all, *cli, *client, *server, *integrations, *report, *pipeline, &compose "!**/internal/compose/**"]
          deny:
            - {pkg: github.com/terrace/terrace/internal/compose, desc: *up}
        stateops:
          files: [*all, *cli, *client, *server, *integrations, *report, *pipeline, *compose, &stateops "!**/internal/stateops/**"]
          deny:
            - {pkg: github.com/terrace/terrace/internal/stateops, desc: *up}
        guards:
          files: [*all, *cli, *client, *server, *integrations, *report, *pipeline, *compose, *stateops, &guards "!**/internal/{guard,policy,recovery,trace,links,resources}/**"]
          deny:
            - {pkg: github.com/terrace/terrace/internal/guard, desc: *up}
            - {pkg: github.com/terrace/terrace/internal/policy, desc: *up}
            - {pkg: github.com/terrace/terrace/internal/recovery, desc: *up}
            - {pkg: github.com/terrace/terrace/internal/trace, desc: *up}
            - {pkg: github.com/terrace/terrace/internal/links, desc: *up}
            - {pkg: github.com/terrace/terrace/internal/resources, desc: *up}
        records:
          files: [*all, *cli, *client, *server, *integrations, *report, *pipeline, *compose, *stateops, *guards, &records "!**/internal/records/**"]
          deny:
            - {pkg: github.com/terrace/terrace/internal/records, desc: *up}
        eval:
          files: [*all, *cli, *client, *server, *integrations, *report, *pipeline, *compose, *stateops, *guards, *records, &eval "!**/internal/eval/**"]
          deny:
            - {pkg: github.com/terrace/terrace/internal/eval, desc: *up}
        load:
          files: [*all, *cli, *client, *server, *integrations, *report, *pipeline, *compose, *stateops, *guards, *records, *eval, &load "!**/internal/load/**"]
          deny:
            - {pkg: github.com/terrace/terrace/internal/load, desc: *up}
        history:
          files: [*all, *cli, *client, *server, *integrations, *report, *pipeline, *compose, *stateops, *guards, *records, *eval, *load, &history "!**/internal/{checkout,history,recordfile,secret}/**"]
          deny:
            - {pkg: github.com/terrace/terrace/internal/checkout, desc: *up}
            - {pkg: github.com/terrace/terrace/internal/history, desc: *up}
            - {pkg: github.com/terrace/terrace/internal/recordfile, desc: *up}
            - {pkg: github.com/terrace/terrace/internal/secret, desc: *up}
        store:
          files: [*all, *cli, *client, *server, *integrations, *report, *pipeline, *compose, *stateops, *guards, *records, *eval, *load, *history, &store "!**/internal/store/**"]
          deny:
            - {pkg: github.com/terrace/terrace/internal/store, desc: *up}
        runner:
          files: [*all, *cli, *client, *server, *integrations, *report, *pipeline, *compose, *stateops, *guards, *records, *eval, *load, *history, *store, &runner "!**/internal/runner/**"]
          deny:
            - {pkg: github.com/terrace/terrace/internal/runner, desc: *up}
        tools:
          files: [*all, *cli, *client, *server, *integrations, *report, *pipeline, *compose, *stateops, *guards, *records, *eval, *load, *history, *store, *runner, &tools "!**/internal/{engine,check,identity}/**"]
          deny:
            - {pkg: github.com/terrace/terrace/internal/engine, desc: *up}
            - {pkg: github.com/terrace/terrace/internal/check, desc: *up}
            - {pkg: github.com/terrace/terrace/internal/identity, desc: *up}
        formats:
          files: [*all, *cli, *client, *server, *integrations, *report, *pipeline, *compose, *stateops, *guards, *records, *eval, *load, *history, *store, *runner, *tools, &formats "!**/internal/{format,generate,vars,config}/**"]
          list-mode: lax
          allow: [github.com/terrace/terrace/internal/format/filenames]
          deny:
            - {pkg: github.com/terrace/terrace/internal/format, desc: *up}
            - {pkg: github.com/terrace/terrace/internal/generate, desc: *up}
            - {pkg: github.com/terrace/terrace/internal/vars, desc: *up}
            - {pkg: github.com/terrace/terrace/internal/config, desc: *up}
        run:
          files: [*all, *cli, *client, *server, *integrations, *report, *pipeline, *compose, *stateops, *guards, *records, *eval, *load, *history, *store, *runner, *tools, *formats, &run "!**/internal/{run,spools,statefile,value}/**"]
          deny:
            - {pkg: github.com/terrace/terrace/internal/run, desc: *up}
            - {pkg: github.com/terrace/terrace/internal/spools, desc: *up}
            - {pkg: github.com/terrace/terrace/internal/statefile, desc: *up}
            - {pkg: github.com/terrace/terrace/internal/value, desc: *up}
        hcl:
          files: [*all, *cli, *client, *server, *integrations, *report, *pipeline, *compose, *stateops, *guards, *records, *eval, *load, *history, *store, *runner, *tools, *formats, *run, &hcl "!**/internal/{module,funcs,isolate}/**"]
          deny:
            - {pkg: github.com/terrace/terrace/internal/module, desc: *up}
            - {pkg: github.com/terrace/terrace/internal/funcs, desc: *up}
            - {pkg: github.com/terrace/terrace/internal/isolate, desc: *up}
        model:
          files: [*all, *cli, *client, *server, *integrations, *report, *pipeline, *compose, *stateops, *guards, *records, *eval, *load, *history, *store, *runner, *tools, *formats, *run, *hcl, &model "!**/internal/{stack,change}/**"]
          deny:
            - {pkg: github.com/terrace/terrace/internal/stack, desc: *up}
            - {pkg: github.com/terrace/terrace/internal/change, desc: *up}
        source:
          files: [*all, *cli, *client, *server, *integrations, *report, *pipeline, *compose, *stateops, *guards, *records, *eval, *load, *history, *store, *runner, *tools, *formats, *run, *hcl, *model, &source "!**/internal/source/**", "!**/internal/{filedeps,git/gitremote}/*_test.go"]
          deny:
            - {pkg: github.com/terrace/terrace/internal/source, desc: *up}
        paths:
          files: [*all, *cli, *client, *server, *integrations, *report, *pipeline, *compose, *stateops, *guards, *records, *eval, *load, *history, *store, *runner, *tools, *formats, *run, *hcl, *model, *source, &paths "!**/internal/{filedeps,git}/**"]
          deny:
            - {pkg: github.com/terrace/terrace/internal/filedeps, desc: *up}
            - {pkg: github.com/terrace/terrace/internal/git, desc: *up}
        readers:
          files: [*all, "!**/internal/format/**", "!**/internal/cli/bundle.go", "!**/internal/cli/selection/bundle.go"]
          deny:
            - {pkg: github.com/terrace/terrace/internal/format/bundle, desc: &reader ask package format instead of one reader}
            - {pkg: github.com/terrace/terrace/internal/format/rootmodule, desc: *reader}
            - {pkg: github.com/terrace/terrace/internal/format/terragrunt, desc: *reader}
            - {pkg: github.com/terrace/terrace/internal/format/tfstacks, desc: *reader}
        users:
          files: ["**/internal/server/{api,web,service}/**", "!$test"]
          deny:
            - {pkg: github.com/terrace/terrace/internal/server/worker, desc: what users do only queues a background job}
        jobs:
          files: ["**/internal/server/{worker,launch,catalog}/**"]
          deny:
            - {pkg: github.com/terrace/terrace/internal/server/service, desc: a background job acts for no user}
        testenv:
          files: [$all, "!$test", "!**/test/rig/**"]
          deny:
            - {pkg: github.com/terrace/terrace/internal/testenv, desc: &tests it is for test files only}
            - {pkg: github.com/terrace/terrace/internal/store/storetest, desc: *tests}

formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/terrace/terrace]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
