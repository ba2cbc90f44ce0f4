# The corners of `changes` and `undo`, and what the operator is told.

armed() {
  put prod/a; put prod/b; put prod/tree/deep/c
  policy "lane prod \"$P/prod\"" "$@"; BEFORE=$(listing prod); must owner arm prod 10m
}
limited() { put prod/a; put prod/b; printf '%s\n' "settings { state-dir \"$W/state\"; $1 }" "lane prod \"$P/prod\"" > "$W/guard/policy.lg"; must compile; }
says() { SAID=$(owner "$@" 2>&1); }
not_told() { ! grep -qE -- "$1" <<< "$SAID" || fail "should not be told '$1', but was told: $SAID"; }
as_before() { [ "$(listing prod)" = "$BEFORE" ] || fail "the lane is not as it was: $(listing prod)"; }
patch_tool() { ask apply_patch "$(jq -nc --arg input "*** Begin Patch"$'\n'"$1"$'\n'"*** End Patch" '$ARGS.named')"; }

t_the_summary_has_only_what_differs() {
  armed; must script 'cd prod; mv tree forest; echo x > tmp; rm tmp; : >> a; mkdir -p forest/deep; echo new > b'
  says changes; told '^prod, opened .*: 2 paths in .*/prod by s1$'; told 'moved +tree/ -> forest/$'; told 'changed +b$'
  [ "$(find "$W/state" -path '*/kept/*' -type f | wc -l)" = 2 ] || fail 'only what is opened for writing should be copied'
  says undo prod --dry-run; told 'would undo'; holds prod/b new
  must owner undo prod; as_before; says changes; told undone; not_told forest
}

t_undo_takes_the_latest_grant_and_stops_there() {
  armed; must script 'echo first > prod/a'; must owner arm prod 10m; must script 'echo second > prod/a; rm prod/b'
  must owner arm prod 10m; must script 'cat prod/a; : >> prod/a'
  must owner undo prod; holds prod/a first; intact prod/b
  must owner undo prod; holds prod/a first
  must owner undo prod --since 1h; as_before
}

t_each_session_is_undone_by_itself() {
  armed; must script 'echo one > prod/a; echo one > prod/b'
  SESSION=s2 must script 'echo two > prod/b; echo two > prod/new'
  says changes --session s2; told new; not_told ' a$'
  says undo prod --session s1; told 'prod/b: left alone'; intact prod/a; holds prod/b two
  must owner undo prod --session s2; holds prod/b one; absent prod/new
  must owner undo prod --session s1; as_before
}

t_since_leaves_earlier_changes() {
  armed; must script 'echo early > prod/a'; sleep 5; local start=$SECONDS; must script 'echo late > prod/b'
  must owner undo prod --since $((SECONDS - start + 4))s; holds prod/a early; intact prod/b
}

t_the_owners_edit_between_two_of_the_agents_comes_back() {
  armed; must script 'echo one > prod/a'; put prod/a mine; must script 'echo two > prod/a'
  says undo prod; told 'prod/a: put back only'; holds prod/a mine
  says undo prod --force; intact prod/a
  holds "$(sed -n 's/^what was replaced is saved in //p' <<< "$SAID")$P/prod/a" mine
}

t_the_owners_edit_during_a_job_is_left_alone() {
  armed; start_job 'echo agent > prod/a; echo agent > prod/b; mkdir prod/new; sleep 0.1' :
  put prod/a owner; put prod/new/mine mine; finish_job
  says undo prod; told 'prod/a: left alone'; told 'prod/new: left alone'; holds prod/a owner; holds prod/new/mine mine; intact prod/b
}

t_a_moved_file_that_the_owner_has_edited_stays() {
  armed; must script 'mv prod/a prod/moved; mv prod/b prod/gone'; put prod/moved mine; put prod/b mine
  says undo prod; holds prod/moved mine; holds prod/b mine; intact prod/gone; absent prod/a
}

t_the_owners_edit_after_a_file_tool_is_left_alone() {
  armed; must file_tool prod/a; must file_tool prod/a again; must file_tool prod/b; must file_tool prod/x/y/new
  must patch_tool $'*** Update File: prod/tree/deep/c\n@@\n-original\n+patched'; put prod/tree/deep/c patched
  must patch_tool $'*** Add File: prod/added\n+theirs'; put prod/added mine; put prod/b mine
  says undo prod; intact prod/a prod/tree/deep/c; absent prod/x; holds prod/b mine; holds prod/added mine
}

t_what_crosses_the_lanes_edge_is_undone() {
  armed; put outside/precious; ln prod/b other-name; BEFORE=$(listing prod)
  must script 'mv prod/tree away; echo changed > away/deep/c; mv outside prod/in; echo changed > other-name; mv prod/a a'
  says undo prod; as_before; holds away/deep/c changed
  intact "$(sed -n 's/^what was replaced is saved in //p' <<< "$SAID")$P/prod/in/precious"
}

t_a_lane_at_any_depth_is_undone() {
  put x/.env; put y/z/.env; put y/code; policy 'lane env "~/src/**/.env"'; must owner arm env 10m
  must script 'echo changed > x/.env; echo changed > x/code; rm -r y; echo new > .env'
  says changes; not_told code; must owner undo env; intact x/.env y/z/.env; holds x/code changed; absent .env y/code
}

t_a_file_too_large_to_keep_is_written_and_named() {
  limited 'record-max 64KiB'; head -c 200000 /dev/urandom | tee prod/large > prod/renamed; must owner arm prod 10m
  must script 'echo small > prod/large; echo changed > prod/a; mv prod/renamed prod/new'; holds prod/large small
  says changes; told 'large +\(cannot be restored: it was too large'
  says undo prod && fail 'undo should say that it fell short'
  told 'large: cannot be restored'; intact prod/a; holds prod/large small; must test -s prod/renamed
}

t_old_copies_make_room_and_expire() {
  limited 'record-max 100KiB; record-ttl 1h'; head -c 60000 /dev/urandom | tee prod/a prod/c > prod/b
  must owner arm prod 10m; must script 'rm prod/a'; must owner arm prod 10m; must script 'rm prod/b prod/c'
  says changes; told ' a +\(cannot be restored: its copy has made room'; told ' b$'; told ' c +\(cannot be restored: the record was too full'
  sed -i 's/ttl 1h/ttl 1s/' "$W/guard/policy.lg"; must compile
  sleep 2; says changes; told 'no changes'; [ -z "$(ls "$W"/state/users/*/record.1)" ] || fail 'the record should be gone'
}

t_a_lane_can_turn_the_record_off() {
  put prod/a secret; policy "lane prod \"$P/prod\" { record off }"; must owner arm prod 10m
  must script 'echo changed > prod/a'; must file_tool prod/a; says changes prod; told 'record off'
  ! grep -rq secret "$W/state" || fail 'nothing should be kept'
}

t_the_record_is_private_and_closed() {
  armed; must script 'rm prod/a'; [ "$(stat -c %a "$W"/state/users/*/record.1)" = 700 ] || fail 'others can enter the record'
  script "exec 3< prod/b; rm prod/b; echo planted > /proc/self/fd/3; for f in $W/state/users/*/record.1/*/kept/*; do echo planted > \$f; done"
  refused agent "lane-guard undo prod --table $TABLE"; script "lane-guard undo prod --table $TABLE"; told 'only the owner'; absent prod/a
  must owner undo prod; as_before
}

t_a_write_goes_ahead_on_a_full_record_disk() {
  mkdir "$W/state"; must sudo mount -t tmpfs -o size=512k,mode=700,uid=1500,gid=1500 none "$W/state"
  armed; head -c 900000 /dev/urandom > prod/large; must script 'rm prod/large prod/a'
  says undo prod; told 'large: cannot be restored.*No space'; intact prod/a
}

t_a_killed_command_is_undone() {
  armed; start_job "rm prod/a; exec 3> prod/b; echo half >&3; echo \$PPID \$\$ > $W/jobs/pids" :
  kill -9 $(cat "$W/jobs/pids"); wait; must owner undo prod; as_before
}

t_root_undoes_with_the_users_own_rights() {
  put prod/a; put prod/sub/b; put elsewhere/b; put "$W/victim/b"; draft "lane prod \"$P/prod\""
  sudo chown -R 0:0 "$W/guard" "$W/victim"; sudo chown 0:0 "$W"; must sudo "$(which lane-guard)" compile "$W/guard/policy.lg" -o "$TABLE"
  root() { SAID=$(sudo "$(which lane-guard)" "$@" --table "$TABLE" 2>&1); }
  must root arm prod 10m; must script 'echo changed > prod/a; rm prod/sub/b; echo changed > prod/new'
  rmdir prod/sub; ln -s "$W/victim" prod/sub; sudo sh -c "echo secret > $W/secret; chmod 600 $W/secret"
  root changes --diff; told '^\+changed'
  root undo prod; intact prod/a "$W/victim/b"; absent prod/new; must test -O prod/a
  must root arm prod 10m; must script 'echo again > prod/a'
  for copy in "$W"/state/users/1500/record.1/[0-9]*/kept/*; do sudo ln -f "$W/secret" "$copy"; done
  root changes --diff; not_told '^-secret'; root undo prod; holds prod/a again
}

t_several_writers_of_one_file_are_all_the_agent() {
  armed; must script 'exec 3>> prod/a; echo 1 >> prod/a; echo 2 >&3; echo 3 >> prod/a; echo 4 >&3'
  start_job 'exec 3>> prod/b' 'echo job >&3'; must script 'echo 1 >> prod/b'; echo job >> prod/b; must script 'echo 2 >> prod/b'; finish_job
  loop='for i in $(seq 200); do echo $i >> prod/tree/deep/c; done'; script "$loop" & script "$loop"; wait
  must owner undo prod; as_before
}

t_commands_that_race_on_the_same_files_are_all_the_agent() {
  local round job jobs
  for round in 1 2 3 4 5 6; do
    armed; jobs=()
    for job in 'echo $i >> $f' 'echo $i > $f' 'chmod 6$((i % 8))0 $f' 'echo $i >> $f; touch $f'; do
      script "for i in \$(seq 30); do for f in prod/a prod/b prod/tree/deep/c; do $job; done; done" & jobs+=($!)
    done
    wait "${jobs[@]}"; must owner undo prod; as_before; must owner disarm prod
  done
}

t_a_file_that_was_opened_twice_is_the_owners_again_once_closed() {
  armed; start_job 'sh -c "echo agent" > prod/a 2>> prod/a; sleep 0.2' :; put prod/a mine; finish_job
  says undo prod; holds prod/a mine
}

t_what_the_agent_made_unreadable_is_undone() {
  armed; must script 'cd prod; echo x > tree/deep/c; mkdir -p n/m; mv a n/m; chmod 0 b n/m n tree/deep tree; rm -f b; chmod 644 .'
  must owner undo prod; as_before
}

t_a_lane_of_one_file_is_undone_in_a_directory_that_is_not_ours() {
  put etc/conf; put one; sudo chown 0:0 etc; policy "lane conf \"$P/etc/conf\"" "lane one \"$P/one\""
  must owner arm conf 10m; must owner arm one 10m; must script 'echo changed > etc/conf; echo x > new; mv new one'
  must owner undo conf; must owner undo one; intact etc/conf one
}

t_another_users_file_comes_back_and_its_owner_is_named() {
  armed; sudo chown -R 0:0 prod/a prod/b; must script 'rm -f prod/a; sed -i s/original/changed/ prod/b'
  says undo prod && fail 'undo should say that it fell short'; told 'prod/a: .*chown 0:0'; intact prod/a prod/b
}

t_a_sparse_file_takes_only_the_room_of_its_data() {
  limited 'record-max 1MiB'; truncate -s 20M prod/a; echo end >> prod/a; truncate -s 40M prod/a; BEFORE=$(listing prod)
  must owner arm prod 10m; must script 'echo changed > prod/a'; must owner undo prod; as_before
  [ "$(du -k prod/a | cut -f1)" -lt 1000 ] || fail 'the holes were filled'
}

t_nested_lanes_are_undone_one_after_the_other() {
  armed "lane tree \"$P/prod/tree\""; must owner arm tree 10m; must script 'rm -r prod'
  must owner undo prod; must owner undo tree; as_before
}

t_undo_says_when_the_record_has_gaps() {
  mkdir "$W/state"; must sudo mount -t tmpfs -o size=512k,mode=700,uid=1500,gid=1500 none "$W/state"
  armed; must script 'echo changed > prod/a'; cat /dev/zero > "$W/state/filler"
  must script 'for i in $(seq 600); do : > prod/new$i; done'; rm "$W/state/filler"
  says undo prod && fail 'undo should say that it fell short'; told 'could not be recorded'; intact prod/a
  must owner arm prod 10m; must script 'echo earlier > prod/a'; must owner arm prod 10m; cat /dev/zero > "$W/state/filler"
  must script 'rm prod/b'; rm "$W/state/filler"; says changes prod; told 'could not be recorded'
  says undo prod && fail 'undo should say that it fell short'; told 'could not be recorded'; holds prod/a earlier
}

t_a_directory_that_the_owner_has_removed_stays_away() {
  armed; must script 'rm prod/tree/deep/c prod/a'; rm -r prod/tree
  says undo prod; told 'deep/c: left alone'; absent prod/tree; intact prod/a
  must owner undo prod --force; intact prod/tree/deep/c
}

t_a_lane_on_a_full_disk_of_its_own_is_undone() {
  mkdir prod; must sudo mount -t tmpfs -o size=1m,mode=755,uid=1500,gid=1500 none prod; head -c 700000 /dev/urandom > prod/large
  armed; must script 'cd prod; head -c 800000 /dev/urandom > large; echo x > a; chmod 0 a b; rm -f b; ! cat /dev/zero > filler'
  must owner undo prod; as_before
}

t_a_file_that_is_changed_back_by_its_other_name_is_undone() {
  armed; python 'os.chdir("prod"); os.link("a", "two"); os.link("a", "three"); os.chmod("a", 0o400); os.chmod("two", 0o600); os.link("a", "four"); os.chmod("a", 0o400)'
  must owner undo prod; as_before
}

t_git_and_sqlite_are_undone() {
  put prod/a; (cd prod; git init -q; git add .; git commit -qm one; python3 -c 'import sqlite3; sqlite3.connect("db").execute("create table t(x)")')
  armed; must script 'cd prod; git checkout -qb other; sed -i s/o/0/ a; git add .; git commit -qm two; git checkout -q main; git merge -q other; git gc -q'
  must python 'import sqlite3, mmap
one, two = (sqlite3.connect("prod/db", isolation_level=None) for _ in "12"); one.execute("pragma journal_mode=wal")
for db in one, two, one: db.execute("insert into t values (1)")
with open("prod/b", "r+b") as file: mapped = mmap.mmap(file.fileno(), 0)
mapped[:2] = b"xx"'
  must owner undo prod; as_before
}

t_names_and_contents_stay_text() {
  armed; python 'open("prod/\x1b[2Jname\n", "w").write("\x1b]0;title\x07\n")'
  says changes --diff; told name; not_told $'\e'; says undo prod; not_told $'\e'; as_before
}

t_kill_ends_only_the_agents_writers() {
  armed; sleep 200 >> prod/b & mine=$!
  start_job "exec 3>> prod/a; echo x >&3; echo \$\$ > $W/jobs/pid" 'echo late >&3'
  says disarm prod --kill; told '1 path changed in prod'; told "ended process $(cat "$W/jobs/pid")"; told "process $mine .*outside the fence"
  finish_job; must kill $mine; ! grep -q late prod/a || fail 'the job wrote on'
}

t_disarm_all_ends_every_grant() {
  armed "lane docs \"$P/docs\""; must owner bind docs s1; must script 'mkdir docs'
  says disarm --all; told 'arms: 1, bindings: 1'; told '1 path changed in docs'
  refused file_tool prod/a; refused file_tool docs/a
}

t_reasons_and_sessions_are_shown_and_streamed() {
  armed; (owner log --follow --format json | tee "$W/jobs/stream" | grep -m1 '"deny"' > /dev/null; touch "$W/jobs/done") &
  must owner arm prod 5m --reason $'ticket 7\e[2J'; SESSION=abc-123 must agent true
  says status; told 'armed .*ticket 7'; told "abc-123 .*$P"; not_told $'\e'
  # The pipeline ends only when it has more to write.
  has_ended() { refused file_tool "prod/$((++count))"; [ -e "$W/jobs/done" ]; }
  must owner disarm prod; must eventually has_ended
  SAID=$(jq -r '.reason // .event' "$W/jobs/stream" | head -5 | xargs); told '^policy arm ticket 7.* disarm deny'
}

t_a_git_command_that_is_stopped_leaves_nothing_in_the_record() {
  put prod/a; put tests/t; git init -q; git add .; git commit -qm one; git switch -qc topic
  put prod/a two; put tests/t two; git commit -qam two; git switch -q main
  policy "lane prod \"$P/prod\"" "lane tests \"$P/tests\""; must owner arm prod 10m
  script 'git switch topic'; intact prod/a tests/t
  [ -z "$(find "$W/state" -path '*/kept/*')" ] || fail 'a rehearsal should copy nothing'
  must owner arm tests 10m; must script 'git switch topic'; must owner undo prod; intact prod/a; holds tests/t two
}

t_a_lane_that_moves_with_its_parent_is_undone() {
  put up/prod/a; policy "lane prod \"$P/up/prod\""; must owner arm prod 10m
  must script 'mv up away'; must owner undo prod; intact up/prod/a
}

t_a_command_that_leaves_the_fence_is_recorded_by_its_words() {
  armed 'unfenced rm, cp'; put other changed
  must agent 'rm -r prod/tree'; must agent 'cp other prod/a'; must agent 'cp other prod/new'
  says changes; told 'removed +tree/'; told 'changed +a$'; told 'created +new$'
  must owner undo prod; as_before
}

t_undo_says_when_a_command_outside_the_fence_may_have_changed_more() {
  armed 'unfenced tar, cp, true'; put source/b changed; put source/new; tar cf pack.tar -C source b
  must script 'echo wanted > prod/a'; must agent 'true'; must owner undo prod --dry-run
  for line in 'tar xf pack.tar -C prod' 'cp -r source/. prod'; do
    must owner arm prod 10m; must agent "$line"
    SAID=$(owner undo prod 2>&1) && fail "the lane is not as it was after $line"
    told 'outside the fence may have changed more in prod'; holds prod/a wanted
  done
}
