# Closing lanes, watching the log, and reading what changed, as an owner does.

lanes() { put prod/a; put prod/b; put docs/a; policy "lane prod \"$P/prod\"" "lane docs \"$P/docs\"" "$@"; }
says() { SAID=$(owner "$@" 2>&1); echo "$SAID"; }
not_told() { ! grep -qE -- "$1" <<< "$SAID" || fail "should not be told '$1', but was told: $SAID"; }
json() { jq -e "$1" <<< "$SAID" > /dev/null || fail "should hold: $1"; }
with_settings() { sed -i "1s/ }/\n$1\n}/" "$W/guard/policy.lg"; }
writer() { start_job "exec 3>> $1; echo early >&3; echo \$\$ > $W/jobs/pid" 'echo late >&3'; PID=$(cat "$W/jobs/pid"); }
was_stopped() { finish_job; ! grep -q late "$1" || fail 'the job wrote on'; }
await_text() { eventually grep -q -- "$1" "$2" || fail "$2 lacks $1"; }
for_root() {
  sudo chown -R 0:0 "$W/guard"; sudo chown 0:0 "$W"; sudo rm -r "$W/state"
  must sudo "$(which lane-guard)" compile "$W/guard/policy.lg" -o "$TABLE"
}
root() { SAID=$(sudo "$(which lane-guard)" "$@" --table "$TABLE" 2>&1); echo "$SAID"; }

t_disarm_all_ends_arms_bindings_and_writers() {
  lanes; must owner arm prod 5m; must owner bind docs s1; must file_tool docs/a; writer prod/a
  says disarm --all --kill; told '1 path changed in prod'; told '1 path changed in docs'; told "ended process $PID"
  was_stopped prod/a; refused file_tool prod/b; refused file_tool docs/a
  says disarm --all; told 'no grants'
}

t_unbind_kills_only_its_own_writer() {
  lanes; must owner bind prod s1; must owner bind prod s2; writer prod/a
  says unbind s2 --kill; told "process $PID .*another grant"; must kill -0 "$PID"
  says unbind s1 --kill --format json; json ".changes.prod == 1 and any(.writers[]; .process == $PID and .killed)"
  was_stopped prod/a
}

t_the_advice_of_unbind_ends_the_writer() {
  lanes; must owner bind prod s1; must owner bind prod s2; writer prod/a
  says unbind s1; told "process $PID .*disarm prod --kill"
  says disarm prod --kill; told "ended process $PID"; was_stopped prod/a
}

t_disarm_after_the_arm_has_lapsed_still_tells_all() {
  lanes; must owner arm prod 5m; writer prod/a; with_settings 'arm-max 1s'; must compile; sleep 1
  says disarm prod --kill; told '1 path changed in prod'; told "ended process $PID"; was_stopped prod/a
}

t_disarm_counts_what_changed_before_the_arm_was_renewed() {
  lanes; must owner arm prod 5m; must file_tool prod/a; must owner arm prod 10m; must file_tool prod/b
  says disarm prod; told '1 path changed in prod, and 1 more under earlier grants'
}

t_a_reader_is_not_named() {
  lanes; must owner arm prod 5m; start_job 'exec 3< prod/a; exec 4> elsewhere' :
  says disarm prod --kill; not_told process; must finish_job
}

t_a_mapping_is_named_and_ended() {
  lanes; must owner arm prod 5m
  python "import mmap, time
with open('prod/a', 'r+b') as file: mapped = mmap.mmap(file.fileno(), 0)
os.closerange(3, 99); open('$W/jobs/ready', 'w'); time.sleep(200)" & must await "$W/jobs/ready"
  says disarm prod --kill; told 'ended process .*python.*prod/a'; wait
}

t_the_fixed_fence_says_what_it_misses_and_its_writers_end() {
  lanes; with_settings 'fence fixed'; must compile
  says arm prod 5m; told 'only the changes of file tools'; must file_tool prod/b; writer prod/a
  says disarm prod --kill; told "ended process $PID"; told 'only the changes of file tools'; was_stopped prod/a
  says undo prod; intact prod/b
}

t_disarm_says_that_a_lane_is_not_recorded() {
  put keys/a; lanes "lane keys \"$P/keys\" { record off }"; must owner arm keys 5m; must script 'echo changed > keys/a'
  says disarm keys; told 'record off'; ! grep -rq original "$W/state" || fail 'a copy was made'
}

t_root_sees_and_ends_a_users_work() {
  lanes; for_root; root arm prod 5m --reason 'release 7'; writer prod/a
  root status; told 'release 7'; told "s1 .*$P"
  says status; told "s1 .*$P"; says changes; told 'changed +a'
  root disarm prod --kill; told '1 path changed in prod.*sudo lane-guard changes'; told "ended process $PID"; was_stopped prod/a
  root changes --diff; told '^\+early'; root log; told 'release 7'
}

t_another_users_record_is_not_taken_for_none() {
  lanes; for_root; says changes; not_told 'other users'
  must sudo install -d -o 1501 -m 700 "$W/state/users/1501"
  says changes; told 'other users.*sudo'; says undo prod; told 'other users.*sudo'
}

t_kill_also_ends_children_that_start_meanwhile() {
  lanes; must owner arm prod 5m
  script "exec 3>> prod/a; touch $W/jobs/ready; while :; do sleep 20 & sleep 0.002; done" & must await "$W/jobs/ready"
  sleep 0.2; must owner disarm prod --kill; sleep 0.5; says disarm prod; not_told 'still has'
}

t_kill_without_a_table_says_that_it_ended_nothing() {
  lanes; must owner arm prod 5m; rm -f "$TABLE"; says disarm prod --kill; told 'disarmed prod'; told 'no process was ended'
}

t_a_reason_stays_text() {
  lanes; must owner arm prod 5m --reason $'fix é\n\e[2Jticket'
  says status; told 'fix é.*ticket'; not_told $'\e'; says log; told 'fix é.*ticket'; not_told $'\e'
  says status --format json; json '.arms[0].reason == "fix é\n\u001b[2Jticket"'
  must owner bind docs s1 --reason='--force is needed'; says log --format json -n 1; json '.reason == "--force is needed"'
  says arm docs 5m --reason "$(printf '%09999d' 0)"; told 'reason'; not_told armed
}

t_follow_loses_and_repeats_nothing_across_rotations() {
  lanes; lane-guard log --table "$TABLE" --follow --format json --event deny > "$W/jobs/seen" & follower=$!
  refused file_tool prod/first; await_text first "$W/jobs/seen"; log=$W/state/users/1500/log.jsonl
  for round in 1 2 3; do
    refused file_tool "prod/before$round"; head -c 2200000 /dev/zero | tr '\0' '\n' >> "$log"
    refused file_tool "prod/after$round"; await_text "after$round" "$W/jobs/seen"
  done
  must kill $follower; must test -e "${log%.jsonl}.1.jsonl"
  SAID=$(jq -s . "$W/jobs/seen"); json 'length == 7 and (map(.path) | unique | length) == 7'
}

t_follow_ends_with_its_reader() {
  lanes; must owner arm prod 5m
  must timeout 10 bash -o pipefail -c "lane-guard log --follow --table $TABLE | head -1"
}

t_status_lists_sessions_that_only_read() {
  lanes; SESSION=agent:one must agent 'cat prod/a'; SESSION=agent:two refused file_tool prod/a
  says status; told agent:one; told agent:two
}

t_the_settings_survive_every_tool() {
  lanes "lane keys \"$P/keys\" { record off }"; cp "$W/guard/policy.lg" "$W/jobs/old.lg"
  with_settings 'record-ttl 36h\nrecord-max 200MiB'; policy=$W/guard/policy.lg
  must lane-guard check "$policy"; must lane-guard fmt "$policy"; must compile
  SAID=$(lane-guard diff "$W/jobs/old.lg" "$policy"); told 'record-ttl.*7d'; told 'record-max.*1GiB.*200MiB'
  SAID=$(lane-guard dump "$TABLE"); json '.settings.record == {ttl_seconds: 129600, max_bytes: 209715200}'
  json '[.lanes[] | select(.record == false).name] == ["keys"]'; must lane-guard dump "$TABLE" --format toml
  sed -i 's/200MiB/200MB/' "$policy"; SAID=$(lane-guard check "$policy" 2>&1); told '200MB. is not a size'
}

t_a_signed_table_keeps_the_settings() {
  lanes "lane keys \"$P/keys\" { record off }"; with_settings 'record-max 200MiB'
  must lane-guard keygen; must lane-guard compile "$W/guard/policy.lg" --sign deploy.key --serial 1 -o signed.lgs
  SAID=$(lane-guard dump signed.lgs); json '.settings.record.max_bytes == 209715200 and any(.lanes[]; .record == false)'
}

t_a_hosts_sandbox_follows_the_state_and_is_left_as_it_was() {
  lanes; config=$HOME/.codex/config.toml settings=$HOME/.claude/settings.json
  put "$config" $'[sandbox_workspace_write]\nwritable_roots = [\n  "/mine", # Mine.\n]'
  put "$settings" '{"sandbox": {"filesystem": {"allowWrite": ["/mine"]}}}'
  before=$(cat "$config"; jq -c . "$settings")
  each() { for host in codex claude; do must owner "$1" $host; done; SAID=$(cat "$config" "$settings"); echo "$SAID"; }
  each install; must grep -q "$W/state/users/1500" "$config"; must grep -q "$W/state/users/1500" "$settings"
  sed -i 's|/state"|/moved"|' "$W/guard/policy.lg"; must compile
  says doctor; told 'FAULT.*writable_roots'; told 'FAULT.*allowWrite'
  each install; told /moved/users; not_told /state/users
  put .codex/config.toml 'sandbox_workspace_write.writable_roots = []'
  says doctor; told "$P/.codex/config.toml.*cannot be undone"; not_told FAULT
  each uninstall; [ "$(cat "$config"; jq -c . "$settings")" = "$before" ] || fail 'the settings are not as they were'
  with_settings 'fence off'; each install; not_told /users
}

t_doctor_knows_that_geminis_sandbox_is_not_recorded() {
  lanes; put "$HOME/.gemini/settings.json" '{"security": {"toolSandboxing": true}}'; must owner install gemini
  says doctor; told 'toolSandboxing.*cannot be undone'
}
