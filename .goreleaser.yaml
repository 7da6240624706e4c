# `make snapshot` builds all of this into dist/ and publishes nothing.
version: 2
project_name: terrace

before:
  hooks:
    - scripts/package-files.sh

builds:
  - main: ./cmd/terrace
    env: [CGO_ENABLED=0]
    flags: [-trimpath]
    ldflags: ["-s -w -X github.com/terrace/terrace/internal/cli.release={{ .Version }}"]
    mod_timestamp: "{{ .CommitTimestamp }}"
    targets:
      - linux_amd64
      - linux_arm64
      - darwin_amd64
      - darwin_arm64
      - windows_amd64
      - windows_arm64

# Go's pseudo-version of the commit, so that the pipelines that `terrace init --ci` writes can install it.
snapshot:
  version_template: >-
    0.0.0-{{ replace (replace (replace (replace .CommitDate "-" "") ":" "") "T" "") "Z" "" }}-{{ slice .FullCommit 0 12 }}

archives:
  - wrap_in_directory: true
    format_overrides:
      - goos: windows
        formats: [zip]
    files:
      - LICENSE
      - README.md
      - CONTRIBUTING.md
      - docs
      - deploy
      - { src: bin/package/examples, dst: examples }
      - { src: bin/package/completions, dst: completions }

nfpms:
  - formats: [deb]
    maintainer: The Terrace project
    homepage: https://github.com/terrace/terrace
    description: Take Terraform and OpenTofu code from a commit to a cloud safely
    license: Apache-2.0
    section: admin
    recommends: [git, git-lfs, ca-certificates]
    contents:
      - { src: deploy/terrace.service, dst: /usr/lib/systemd/system/terrace.service }
      - { src: bin/package/completions/terrace.bash, dst: /usr/share/bash-completion/completions/terrace }
      - { src: bin/package/completions/terrace.zsh, dst: /usr/share/zsh/vendor-completions/_terrace }
      - { src: bin/package/completions/terrace.fish, dst: /usr/share/fish/vendor_completions.d/terrace.fish }
      - { src: LICENSE, dst: /usr/share/doc/terrace/copyright }
      - { src: README.md, dst: /usr/share/doc/terrace/README.md }
      - { src: docs, dst: /usr/share/doc/terrace/docs, type: tree }
      - { src: bin/package/examples, dst: /usr/share/terrace/examples, type: tree }

release:
  github: { owner: terrace, name: terrace }

checksum:
  name_template: checksums.txt
