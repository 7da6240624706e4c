name: Terrace
description: Install Terrace and Checkov, and run a Terrace command

inputs:
  args:
    description: >-
      The command, such as "plan --out /tmp/terrace.run". It is split at spaces, or only at line ends if it has several lines,
      and no shell reads it. Leave it out to install only. "plan --comment" comments on the pull request, given GITHUB_TOKEN
      in the step's env and the permission pull-requests: write.
    default: ""
  working-directory:
    description: The stack's folder
    default: .
  checkov-version:
    description: The Checkov to install if none is on PATH, or "none"
    default: 3.2.489
  fail-on-waiting:
    description: Whether the step fails when a person has yet to approve
    default: "true"

outputs:
  HAS_CHANGES:
    description: There are changes
    value: ${{ steps.terrace.outputs.HAS_CHANGES }}
  HAS_CHANGES_ONLY:
    description: There are changes, and none destroys anything
    value: ${{ steps.terrace.outputs.HAS_CHANGES_ONLY }}
  HAS_DESTROY_CHANGES:
    description: Something is deleted, replaced or forgotten
    value: ${{ steps.terrace.outputs.HAS_DESTROY_CHANGES }}
  NEEDS_APPROVAL:
    description: A deployment has changes that no rule approves
    value: ${{ steps.terrace.outputs.NEEDS_APPROVAL }}
  exit-code:
    description: Terrace's exit code
    value: ${{ steps.terrace.outputs.exit-code }}

runs:
  using: composite
  steps:
    - name: Install
      shell: bash
      env:
        CHECKOV_VERSION: ${{ inputs.checkov-version }}
      # Terrace is built from the action's own commit, so pinning the action pins it too.
      run: |
        bin="$RUNNER_TEMP/terrace-bin"
        command -v terrace || GOTOOLCHAIN=auto CGO_ENABLED=0 GOBIN="$bin" go install -C "$GITHUB_ACTION_PATH" ./cmd/terrace
        [ "$CHECKOV_VERSION" = none ] || command -v checkov || PIPX_BIN_DIR="$bin" pipx install "checkov==$CHECKOV_VERSION"
        echo "$bin" >> "$GITHUB_PATH"
    - name: Run Terrace
      id: terrace
      if: inputs.args != ''
      shell: bash
      env:
        ARGS: ${{ inputs.args }}
        STACK: ${{ inputs.working-directory }}
        FAIL_ON_WAITING: ${{ inputs.fail-on-waiting }}
      # The runner signals only the step's own process, so that must be Terrace.
      run: |
        case ${ARGS%$'\n'} in *$'\n'*) IFS=$'\n' ;; esac
        read -r -d '' -a words <<< "$ARGS" || true
        [ "$FAIL_ON_WAITING" = false ] || FAIL_ON_WAITING=true
        exec terrace -C "$STACK" --fail-on-waiting="$FAIL_ON_WAITING" "${words[@]}"
    - name: Let the engine finish # the runner kills a cancelled step after ten seconds
      if: cancelled() && inputs.args != ''
      shell: bash
      env:
        STACK: ${{ inputs.working-directory }}
      run: exec terrace -C "$STACK" ci finish
