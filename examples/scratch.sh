# What the example scripts share: the binaries on PATH, and a scratch directory that is also their home.
# shellcheck shell=bash

repository=$(cd "$(dirname "$0")/.." && pwd)
if [ $# = 0 ] && [ ! -e "$repository/Cargo.toml" ]; then
  set -- "$(dirname "$(command -v lane-guard)")"
elif [ $# = 0 ]; then
  (cd "$repository" && cargo build --bins)
  set -- "$(cd "$repository" && cd "${CARGO_TARGET_DIR:-target}" && pwd)/debug"
fi
PATH=$(cd "$1" && pwd):$PATH

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch" || exit
scratch=$(pwd -P)
export HOME=$scratch
unset XDG_DATA_HOME

step() { printf '\n== %s\n' "$*"; }
show() { printf '$ %s\n' "$*" && "$@"; }
