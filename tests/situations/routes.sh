# Routed programs inside the fence. No gate answers here: tests/airlock/routes.rs pastes the calls that are suggested.

routes() { policy 'gate box { url "https://127.0.0.1:1"; verify off }' "route $1 via box" "${@:2}"; }
# Each line would create `ran`, if its routed program started.
stopped() {
  for line; do
    script "$line"
    absent ran
    told 'may not run on this machine: it goes through the gate `box`'
  done
}
TOUCH="-c 'open(\"ran\", \"w\")'"
PRINT="'BEGIN { print > \"ran\" }'"
LOADER=$(ldd /bin/true | grep -o '/[^ ]*/ld-[^ ]*')
program() { put "$1" "$2"; chmod +x "$1"; }

t_whatever_starts_it() {
  routes 'python3, awk'
  printf 'all:\n\t@awk %s\n' "$PRINT" > Makefile
  stopped "python3 $TOUCH" "env -i /usr/bin/python3 $TOUCH" 'make' "echo a | xargs awk $PRINT" \
    "bash -c 'exec -a ls python3 \"\$@\"' - $TOUCH" "perl -e 'exec @ARGV' python3 $TOUCH" "python3 $TOUCH 2> /dev/null; true"
  owner log --format json | jq -se 'flatten | any(.detail == "routed" and .tool == "fence" and .session == "s1")' ||
    fail 'it should be logged'
}

t_whatever_it_is_called() {
  routes 'python3, awk'
  ln -s /usr/bin/python3 link; cp /usr/bin/python3 copy; mkdir bin; cp /usr/bin/awk bin/awk; ln bin/awk hard
  local lines=("./link $TOUCH" "./copy $TOUCH" "./hard $PRINT" "mawk $PRINT" "nawk $PRINT" "busybox awk $PRINT"
    "$(realpath /usr/bin/python3) $TOUCH" "$LOADER /usr/bin/python3 $TOUCH" "$LOADER --argv0 ls ./copy $TOUCH")
  stopped "${lines[@]}" "exec 3< copy; /proc/self/fd/3 $TOUCH" "bash -c \"exec -a awk busybox $(sed 's/"/\\"/g' <<< "$PRINT")\""
  for line in "${lines[@]}"; do refused agent "$line"; done
}

t_by_a_descriptor_or_from_memory() {
  routes awk
  local run='os.execve(fd, ["x", "BEGIN { print > \"ran\" }"], {})'
  for start in 'fd = os.open("/usr/bin/awk", os.O_RDONLY)' \
    'fd = os.memfd_create("x"); os.write(fd, open("/usr/bin/awk", "rb").read())'; do
    python "$start; $run"
    absent ran; told 'goes through the gate'
  done
}

t_by_a_first_line() {
  routes python3
  ln -s /usr/bin/python3 link
  for first in /usr/bin/python3 '/usr/bin/env python3' ' /usr/bin/env -S python3 -u' "$P/link -B" "$P/0"; do
    program 0 '#!/usr/bin/python3'$'\n''open("ran", "w")'
    program tool "#!$first"$'\n''open("ran", "w")'
    stopped ./tool
    refused agent ./tool
  done
}

t_a_routed_script_given_to_its_interpreter() {
  program bin/deploy $'#!/bin/sh\ntouch ran'
  PATH=$P/bin:$PATH
  routes deploy
  stopped deploy 'sh bin/deploy' 'bash -e bin/deploy' 'cp bin/deploy other; ./other'
  must script 'cat bin/deploy; sh -n bin/deploy'
}

t_other_programs_are_not_disturbed() {
  mkdir bin shims toolchain
  ln -s "$(command -v busybox)" bin/awk; ln -s "$(command -v busybox)" bin/cat
  for name in python3 pip; do program "shims/$name" $'#!/bin/sh\necho "${0##*/}"'; done
  cp /bin/echo toolchain/rustup; ln toolchain/rustup toolchain/cargo; ln toolchain/rustup toolchain/rustc
  for name in awkward python3-config python3.11-config; do program "bin/$name" $'#!/bin/sh\ntrue'; done
  PATH=$P/bin:$P/shims:$P/toolchain:$PATH
  routes 'python3, awk, cargo'
  for line in 'cat /dev/null' 'busybox echo awk' pip rustc rustup awkward python3-config python3.11-config \
    'ldd /usr/bin/python3' 'cp /usr/bin/python3 copy' "$LOADER /bin/true python3" 'airlock run --help -- python3'; do
    must script "$line"; must agent "$line"
  done
  stopped "awk $PRINT" 'cargo' 'python3'
  script 'nothing-by-this-name'; [ $? = 127 ] || fail 'a missing program should be missing'
}

t_it_is_told_once() {
  routes python3
  script 'python3 -V'
  [ "$(grep -c 'may not run' <<< "$SAID")" = 1 ] || fail "it should be told once: $SAID"
}

t_a_routed_shell_still_runs_the_commands_of_a_host() {
  routes bash
  must agent 'touch made'
  stopped 'bash -c "touch ran"'
}

t_an_agent_in_a_routed_language_starts_but_cannot_start_it() {
  routes python3
  mkdir bin; PATH=$P/bin:$PATH
  for first in /usr/bin/python3 '/usr/bin/env python3'; do
    program bin/helper "#!$first"$'\n''import os; open("started", "w"); os.system("python3 -V > ran"); os.execv("/usr/bin/python3", ["x", "-V"])'
    rm -f started; SAID=$(lane-guard run --table "$TABLE" -- helper 2>&1)
    [ -e started ] || fail "the agent should start: $SAID"
    holds ran ''; ! grep -q '^Python' <<< "$SAID" || fail 'it ran again'
  done
  rm started ran
  for command in bin/helper python3; do
    SAID=$(lane-guard run --table "$TABLE" -- $command 2>&1); [ $? = 126 ] || fail "$command should not start"
    told '--unrouted python3'
  done
  script 'lane-guard run --table '"$TABLE"' --unrouted python3 -- helper'
  absent started
  must lane-guard run --table "$TABLE" --unrouted python3 -- python3 -V
  lane-guard run --table "$TABLE" --unrouted python3 -- lane-guard-hook fence --table "$TABLE" -c "python3 $TOUCH"
  absent ran
}

t_a_new_route_counts_in_a_running_job() {
  routes cobol
  start_job "awk 'BEGIN { print > \"before\" }'" "awk $PRINT"
  routes awk
  finish_job
  absent ran; must test -e before
}

t_a_rehearsal_of_git_does_not_run_it() {
  must git init -q .; put prod/a; put b; git add .; git commit -qm one; git checkout -qb other; put b two; git commit -qam two
  routes python3 "lane prod \"$P/prod\""
  # A rehearsal can write no file, but it can send a signal.
  sleep 200 & local witness=$!
  git config filter.f.smudge "python3 -c 'import os; os.kill($witness, 9)'; cat"; echo 'b filter=f' > .git/info/attributes
  must script 'git checkout -q main'
  holds b original; must kill $witness
  git checkout -q other 2> /dev/null; put prod/a two; git commit -qam three
  script 'git checkout -q main'; told 'was stopped before it changed anything'
}

t_the_fixed_fence_says_that_it_does_not_hold_routes() {
  routes python3
  SAID=$(owner doctor); told 'the live fence stops these'
  printf '%s\n' "settings { state-dir \"$W/state\"; fence fixed }" 'gate box { url "https://127.0.0.1:1"; verify off }' \
    'route python3 via box' > "$W/guard/policy.lg"
  must compile
  SAID=$(owner doctor); told 'a script can still run them here'
  refused agent 'python3 -V'
  must script 'python3 -V'
}
