#!/usr/bin/env bash
# Starts an Airlock gate in a scratch directory, and shows a verified job, a signed denial and a tampered answer.
# It needs Linux, bubblewrap and curl, but no root, and leaves nothing behind.
# Give it a directory of binaries to use those instead of building.
set -euo pipefail

# shellcheck source=examples/scratch.sh
. "$(dirname "$0")/scratch.sh"

# Runs a command that must exit with the given status.
expect() {
  local status=0
  show "${@:2}" || status=$?
  [ "$status" = "$1" ] || { echo "it exited with $status, and should have with $1" >&2 && exit 1; }
}

step 'Start a gate that denies one program'
echo '$ airlock serve --dir gate --listen 127.0.0.1:0 --deny ssh &'
airlock serve --dir gate --listen 127.0.0.1:0 --deny ssh >/dev/null &
gate=$!
trap 'kill "$gate" 2>/dev/null; rm -rf "$scratch"' EXIT
until [ -e gate/gate.lg ]; do
  kill -0 "$gate" 2>/dev/null
  sleep 0.1
done

step 'Paste its block into a policy, and compile'
{ echo "lane gate \"$scratch/gate\"" && cat gate/gate.lg; } >policy.lg
show cat policy.lg
show lane-guard compile policy.lg -o policy.lgt

step 'A verified job'
printf 'pear\napple\npear\n' >fruit.txt
expect 0 airlock --table policy.lgt run --input fruit.txt -- sort -u input/input.txt

step 'A signed denial, which can be checked again offline'
expect 126 airlock --table policy.lgt run -- ssh example.com
expect 126 airlock --table policy.lgt last

step "Another client's answer verifies too, until someone changes it"
url=$(sed -n 's/^ *url *"\(.*\)"/\1/p' gate/gate.lg)
sed 's/^/Authorization: Bearer /' gate/token | curl --silent --show-error --noproxy '*' --cacert gate/ca.pem --header @- \
  --data '{"lang": "bash", "code": "echo $((6 * 7))"}' --output answer.json "$url/api/arena"
expect 0 airlock --table policy.lgt verify answer.json
sed 's/"stdout":"42/"stdout":"43/' answer.json >tampered.json
expect 74 airlock --table policy.lgt verify tampered.json
