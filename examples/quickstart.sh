#!/usr/bin/env bash
# Guards a scratch directory from start to finish. It needs no root, and leaves nothing behind.
# Give it a directory of binaries to use those instead of building.
set -euo pipefail

# shellcheck source=examples/scratch.sh
. "$(dirname "$0")/scratch.sh"

mkdir -p prod/tmp work
echo 'version 1' >prod/app.txt
echo 'echo "version 3" > ../prod/app.txt' >work/deploy.sh
cp "$repository/examples/quickstart.lg" policy.lg
[ "$(uname)" = Linux ] || sed -i.orig 's/\(fence  *\)on/\1off/' policy.lg

# What an agent's gateway does with a command: it asks the hook, and runs only what the hook gives back.
agent_runs() {
  local answer fenced
  printf 'agent$ %s\n' "$1"
  answer=$(printf '{"tool":"exec","params":{"command":"%s"},"cwd":"%s","session":"demo"}\n' "$1" "$scratch/work" |
    lane-guard-hook --table policy.lgt)
  if [[ $answer != '{"decision":"allow"'* ]]; then
    echo "$answer"
    return
  fi
  fenced=$(sed -n 's/.*"command":"\(.*\)"}$/\1/p' <<<"$answer")
  (cd work && bash -c "${fenced:-$1}") || echo "(exit $?)"
}

expect_app() {
  echo "prod/app.txt holds: $(cat prod/app.txt)"
  [ "$(cat prod/app.txt)" = "$1" ] || { echo "but it should hold: $1" >&2 && exit 1; }
}

step 'Check the policy, and compile it'
show cat policy.lg
show lane-guard check policy.lg
show lane-guard compile policy.lg -o policy.lgt

step 'Reading the lane, and writing its exclusion, work as always'
agent_runs 'cat ../prod/app.txt | tee ../prod/tmp/copy.txt'
cmp prod/app.txt prod/tmp/copy.txt

step 'The hook refuses a write that it can see'
agent_runs 'echo version 2 > ../prod/app.txt'
expect_app 'version 1'

if [ "$(uname)" = Linux ]; then
  step 'The fence stops a script that the hook cannot see into'
  agent_runs 'sh deploy.sh'
  expect_app 'version 1'
fi

step 'The owner arms the lane, and the same write is allowed'
show lane-guard arm prod 5m --table policy.lgt
agent_runs 'echo version 2 > ../prod/app.txt'
expect_app 'version 2'

step 'The log'
show lane-guard log --table policy.lgt

if [ "$(uname)" = Linux ]; then
  step 'The owner closes the lane, sees what changed, and takes it back'
  show lane-guard disarm prod --table policy.lgt
  show lane-guard changes --diff --table policy.lgt
  show lane-guard undo prod --table policy.lgt
  expect_app 'version 1'
fi
