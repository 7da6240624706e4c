#!/usr/bin/env bash
# Takes a copy of examples/shop through the pipeline. It needs no cloud account, and leaves nothing behind.
set -euo pipefail

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cp -R "$(dirname "$0")/shop" "$work/shop"
cd "$work/shop"
rm -rf .terrace # left by whoever tried the example in place
export TERRACE_CACHE=$work/cache
unset TERRACE_STORE

# step TITLE EXIT_CODE ARGS...: runs terrace, with no terminal to ask on, and checks its exit code.
step() {
  local title=$1 want=$2 code=0
  shift 2
  printf '\n━━ %s\n$ terrace %s\n' "$title" "$*"
  terrace "$@" </dev/null || code=$?
  if [ "$code" != "$want" ]; then
    echo "terrace exited with $code, not $want" >&2
    exit 1
  fi
}

step 'Only creates, so the rule applies them' 0 apply
step 'Nothing has changed, so nothing is applied' 0 apply
rm cache.tf
step 'cache.tf is deleted: a destroy stops for a person (exit 3)' 3 apply
step 'A person approves, and exactly that plan is applied' 0 approve latest --comment 'Nothing uses the cache.'
step 'Who did what' 0 audit
