# git and package managers do all of their work or none of it.

# main and topic differ in tests/ and src/; plain differs from main in src/ only.
repository() {
  git init -q .; put src/a; put tests/t; git add .; git commit -qm one
  git switch -qc topic; put src/a two; put tests/t two; put tests/new; git add .; git commit -qm two
  git switch -qc plain main; put src/b; git add .; git commit -qm three
  git switch -q main; policy "lane tests \"$P/tests\"" "$@"
}
state() {
  git rev-parse HEAD; git branch; git ls-files -s; git stash list; git worktree list; git reflog
  ls "$(git rev-parse --git-dir)" | grep -v FETCH_HEAD
  find . -name .git -prune -o -type f -exec cksum {} + -o -print | sort
}
stopped() {
  local before; before=$(state)
  "$@" && fail "it reported success: $*"
  told "was stopped before.*closed lane .${LANE-tests}"
  [ "$(state)" = "$before" ] || fail "it was left half done: $*: $(diff <(echo "$before") <(state))"
}
each_stopped() { for line; do stopped agent "$line"; done; }
works() { for line; do must agent "$line"; ! grep -q lane-guard <<< "$SAID" || fail "it was told off: $line"; done; }

t_git_is_stopped_however_it_is_started() {
  repository; git config alias.sw switch; git config alias.go '!cd src && git sw topic'; ln -s /usr/bin/git "$W/jobs/vcs"
  each_stopped 'git switch topic' '/usr/bin/git switch topic' 'git sw topic' 'git go' "$W/jobs/vcs checkout topic" \
    $'shopt -s expand_aliases; alias g=git\ng switch topic' 'cd src && git switch topic' "cd / && git -C $P switch topic" \
    "cd / && git --git-dir $P/.git --work-tree=$P switch topic" "cd / && GIT_DIR=$P/.git GIT_WORK_TREE=$P git switch topic" \
    '"$(git --exec-path)/git-checkout" topic' 'echo topic | xargs git switch' 'git switch topic 2> /dev/null' \
    'git switch topic 2>&-' 'git reset --har topic' "mkdir ../gone && cd ../gone && rmdir ../gone && git -C $P switch topic"
  stopped script 'git switch topic'
  stopped python 'import subprocess, sys; sys.exit(subprocess.run(["git", "merge", "topic"], capture_output=True).returncode)'
  direct() { SAID=$(lane-guard run --table "$TABLE" "$@" 2>&1); }
  stopped direct -- git switch topic
  stopped direct -- lane-guard-hook fence --table "$TABLE" -- git switch topic
}

t_a_refusal_is_told_once_and_logged() {
  repository
  agent 'git switch topic'; [ $? = 128 ] || fail "it should end as git does"
  told '^lane-guard: `git switch` was stopped .*/tests/(t|new), .*lane-guard arm tests 15m --session s1'
  [ "$(wc -l <<< "$SAID")" = 1 ] || fail "it should be told once"
  SAID=$(owner log); told 'tests.*fence|fence.*tests'
  must owner arm tests 5m; works 'git switch topic'; holds tests/t two
}

t_every_way_to_another_commit() {
  repository; git switch -q topic; git switch -q main; git update-ref refs/remotes/origin/far topic
  git remote add origin "$P"; git branch -q --set-upstream-to topic
  each_stopped 'git switch -' 'git checkout -B main topic' 'git switch --detach topic' 'git checkout -f topic' \
    'git checkout -m topic' 'git switch --orphan empty' 'git switch far' 'git checkout topic -- .' 'git restore -s topic .' \
    'git merge --squash topic' 'git merge --no-ff topic' 'git merge' 'git pull' 'git pull --rebase' 'git rebase' \
    'git reset --keep topic' 'git reset --merge topic' 'git read-tree -um topic' 'git cherry-pick main..topic' \
    'git revert --no-edit HEAD' 'git sparse-checkout set src' 'git rm -r .'
  git switch -q topic; git commit -q --allow-empty -m later; git switch -q main
  each_stopped 'git bisect start topic main'
}

t_a_rebase_that_only_passes_through_the_lane() {
  repository; git switch -qc there main; put tests/x; git add .; git commit -qm there
  git rm -q tests/x; put src/c; git add .; git commit -qm back
  each_stopped 'git rebase plain' 'git rebase --apply plain' 'git rebase --root -f' 'git rebase -x true plain' \
    'git cherry-pick there~ there'
  git switch -q topic
  each_stopped 'git rebase plain' 'git rebase --onto plain main'
  works 'git rebase main' 'git merge --no-edit plain'
  git switch -q there
  works "GIT_SEQUENCE_EDITOR='sed -i s/^pick/drop/' git rebase -i plain"; must test "$(git rev-parse HEAD)" = "$(git rev-parse plain)"
}

t_the_list_of_a_rebase_is_edited_by_the_editor_that_git_would_choose() {
  repository; git switch -q topic; put src/c; git add .; git commit -qm later; drop='sed -i 1s/pick/drop/'
  each_stopped "git -c core.editor='$drop' rebase -i main" "EDITOR='$drop' git rebase -i main" \
    "TERM=xterm VISUAL='$drop' EDITOR=true git rebase -i main" "git -c sequence.editor='$drop' -c core.editor=true rebase -i main"
  works "EDITOR='$drop' git -c core.editor=true rebase -i main"
}

t_rewriting_history() {
  repository; export FILTER_BRANCH_SQUELCH_WARNING=1
  each_stopped "git filter-branch --index-filter 'git rm -q --cached tests/t'" 'git merge-recursive main -- main topic'
  works "git filter-branch --index-filter 'git rm -q --cached src/a'"; absent src/a
}

t_a_push_is_not_rehearsed() {
  repository; git init -q --bare ../origin.git
  git daemon --export-all --enable=receive-pack --verbose --listen=127.0.0.1 --reuseaddr --base-path="$HOME/src" 2> ../log &
  must eventually git ls-remote git://127.0.0.1/origin.git 2> /dev/null
  works 'PATH=/usr/bin:$PATH git subtree push -P src git://127.0.0.1/origin.git merge'
  must test "$(grep -c 'Request receive-pack' ../log)" = 1
}

t_a_conflict_can_be_resolved_or_given_up() {
  repository; git switch -qc long; put src/a first; git commit -qam first; put tests/t second; git commit -qam second
  git switch -q main; put src/a ours; git commit -qam ours
  agent 'git cherry-pick main..long'; told CONFLICT
  must agent 'echo both > src/a && git add src/a'
  each_stopped 'GIT_EDITOR=true git cherry-pick --continue' 'git cherry-pick --skip'
  works 'git cherry-pick --abort'; holds src/a ours
}

t_stash_and_clean() {
  repository; put src/a dirty; put src/junk
  works 'git stash -u' 'git stash pop' 'git clean -fd' 'git pull --autostash --rebase . plain'
  put tests/t dirty
  each_stopped 'git stash' 'git checkout .' 'git reset --hard' 'git rebase --autostash main~' 'git checkout-index -af'
  works 'git stash push src' 'git stash pop' 'git switch plain' 'git switch main'
  git stash -q
  each_stopped 'git stash pop' 'git stash apply --index' 'git stash branch saved'
  put tests/junk; put src/junk
  each_stopped 'git stash -u' 'git clean -fd'
  works 'git clean -fd src' 'git clean -n' 'git stash drop'
}

t_patches_from_anywhere() {
  repository; git format-patch -q --stdout main..topic > ../topic.patch; git format-patch -q --stdout main..plain > ../plain.patch
  each_stopped 'git apply ../topic.patch' 'git am ../topic.patch' 'git am < ../topic.patch' 'git diff main topic | git apply' \
    'git apply <(git diff main topic)' '(sleep 0.3; cat ../topic.patch) | git am /dev/stdin' \
    'printf "src\ntests\n" | git restore -s topic --pathspec-from-file=-'
  stopped python 'import subprocess, sys; sys.exit(subprocess.run(["git", "am"], input=open("../topic.patch", "rb").read()).returncode)'
  works 'git apply --check ../topic.patch' 'git apply <(cat ../plain.patch)' 'git apply -R < ../plain.patch' 'cat ../plain.patch | git am'
  holds src/b original
  seq 100000 > src/long; git add src/long; git diff --cached > ../long.patch; git reset -q --hard
  works 'cat ../long.patch | git apply'; must cmp src/long <(seq 100000)
  # Input that git does not read is left for whoever does.
  works 'printf "a\nb\n" | { git switch -q plain; cat; }'; told b
  put src/a dirty; works 'yes | git checkout -p'; intact src/a
}

t_answers_to_questions() {
  repository
  each_stopped 'yes | git checkout -p topic' '(echo y; sleep 0.05; echo n; echo y) | git restore -p -s topic'
  stopped python 'import socket, subprocess, sys; a, b = socket.socketpair(); a.send(b"y\n" * 3)
sys.exit(subprocess.run(["git", "checkout", "--patch", "topic"], stdin=b).returncode)'
  works 'printf "y\nn\nn\n" | git restore -p -s topic'; holds src/a two
  put tests/t dirty; put tests/junk; put src/junk; printf 'y\ny\n' > ../answers
  each_stopped 'git stash -p < ../answers' 'echo c | git clean -i'
  works 'echo q | git clean -i' '(sleep 1.5; printf "y\nn\n") | git stash -p'; intact src/a
}

t_a_file_that_was_only_touched_is_no_obstacle() {
  repository
  for line in 'git reset --hard plain' 'git checkout -- .' 'git checkout -f main' 'git restore .'; do
    touch -d "$RANDOM seconds ago" tests/t; put src/a dirty; works "$line"; intact src/a tests/t
  done
  chmod +x tests/t; each_stopped 'git reset --hard'
}

t_hooks_and_commands_run_once_and_inside_the_fence() {
  repository; put .git/hooks/post-checkout $'#!/bin/sh\necho ran >> ../hook.log'; chmod +x .git/hooks/post-checkout
  works 'git switch plain'; holds ../hook.log ran
  put .git/info/attributes 'src/b filter=writer'
  git config filter.writer.smudge "echo ran >> ../filter.log; { echo changed > tests/t; chmod 600 tests/t; } 2> /dev/null; cat"
  git switch -q main; must agent 'git switch plain'
  intact tests/t src/b; holds ../filter.log ran; must test "$(stat -c %a tests/t)" = 644
}

t_the_commands_of_a_rebase_are_not_rehearsed() {
  # This one fails in a rehearsal, which would then not get as far as the lane.
  repository; put "$W/jobs/job" 'python3 -c "import socket; socket.socket(socket.AF_UNIX)" && echo ran >> ../log'; job="sh $W/jobs/job"
  git switch -qc long; put src/a first; git commit -qam first; put tests/t second; git commit -qam second
  git switch -q main; git config commit.gpgSign true; git config gpg.program false
  for option in "-x '$job'" "--ex='$job'" "--exec '$job'" "-fx'$job'"; do each_stopped "git rebase $option main long"; done
  each_stopped "GIT_SEQUENCE_EDITOR=\"sed -i '1i exec $job'\" git rebase -i main long"
  git config commit.gpgSign false; GIT_SEQUENCE_EDITOR="sed -i -e '1i break' -e '1a exec $job'" git rebase -qi main long
  each_stopped 'git rebase --continue'; absent ../log
  git rebase --abort; git switch -qf plain; works "git rebase -x '$job' main"; holds ../log ran
}

t_a_clone_and_other_ways_to_lay_down_a_tree() {
  repository 'lane others "~/src/copy*/tests"' "lane settings \"$P/.git/config\""; git tag -m one v1
  LANE=others each_stopped 'git clone . ../copy' "cd .. && git clone file://$P copy2"; absent ../copy ../copy2
  works 'git clone . ../other' 'git clone --bare . ../copy.git'; intact ../other/tests/t
  LANE=settings each_stopped 'git branch -m renamed' 'git switch -c tracking --track plain'
  stopped script 'PATH=/usr/bin:$PATH git subtree add -P tests/vendor plain'
}

t_lanes_at_any_depth() {
  repository; git switch -qc adds main; put src/.env; git add .; git commit -qm adds
  git switch -qc brings main; put new/deep/.env; git add .; git commit -qm brings; git switch -q main; put .env
  policy 'lane env "~/src/**/.env"' 'lane hooks "~/src/**/.git/hooks"'; LANE=env
  each_stopped 'git switch adds' "cd / && git -C $P merge adds" 'git stash -u' 'git clean -fd'
  works 'git switch topic' 'git switch brings' 'git clone -q . ../copy' 'git worktree add -q --detach ../work adds'
  intact new/deep/.env ../copy/new/deep/.env ../work/src/.env
  each_stopped 'git switch main' 'git rebase plain' 'git -C ../work switch --detach main'; stopped script 'git mv new old'
  mkdir ../empty; LANE=hooks each_stopped 'git clone . ../empty'; must rmdir ../empty
}

t_lanes_that_allow_creating_or_appending() {
  repository; git switch -qc adds main; put tests/deep/added; git add .; git commit -qm adds; git switch -q main
  policy "lane tests \"$P/tests\" { allow create }" "lane journal \"$P/.git/logs\" { allow create, append }"
  each_stopped 'git merge topic'
  works 'git merge adds' 'git rebase plain' 'git switch plain' 'git switch main'; intact tests/deep/added
  SESSION=s2 each_stopped 'git switch plain'
  put src/a dirty; git stash -q
  LANE=journal each_stopped 'git stash pop'
}

t_a_worktree_beside_a_closed_checkout() {
  repository; git worktree add -q ../work -b work
  policy "lane main \"$P\"" "lane git \"$P/.git\" unprotected" "lane history \"$P/.git/objects\" { allow create }"
  cd ../work || exit
  works 'git merge topic' 'git merge --no-edit plain' 'git rebase plain' 'echo x > src/a && git stash && git stash pop'
  cd "$P" || exit; LANE=main each_stopped 'git switch plain' 'git merge work'
}

t_a_branch_that_changes_a_hosts_settings() {
  repository; put .claude/settings.json '{}'; git add .; git commit -qm settings
  git switch -qc other; put .claude/settings.json '{"a": 1}'; git commit -qam other; git switch -q main
  policy 'lane keys "~/.ssh"'; must owner install claude; cd "$W/jobs" || exit
  agent "git -C $P switch other" && fail "it reported success"
  told 'was stopped before.*own files'; holds "$P/.claude/settings.json" '{}'
}

t_linked_worktrees() {
  repository "lane linked \"~/src/work/tests\""
  LANE=linked each_stopped 'git worktree add ../work -b work'; absent ../work
  works 'git worktree add --detach ../other topic' 'git -C ../other reset --hard main' 'git worktree remove ../other'
  git worktree add -q ../work -b work; cd ../work || exit
  LANE=linked each_stopped 'git merge topic'
  LANE=linked stopped script 'git worktree remove .'
  works 'git merge plain'
}

t_submodules() {
  git config --global protocol.file.allow always
  for name in a b; do
    git init -q "../$name"; put "../$name/f"; git -C "../$name" add .; git -C "../$name" commit -qm one
  done
  git init -q .; git submodule -q add ../a a; git submodule -q add ../b b; git commit -qm one; git switch -qc topic
  for name in a b; do put $name/f two; git -C $name commit -qam two; done
  git commit -qam two; git switch -q --recurse-submodules main; policy "lane tests \"$P/b\""
  each_stopped 'git switch --recurse-submodules topic'
  works 'git switch topic'
  each_stopped 'git submodule update' 'git submodule deinit -f --all'
  works 'git submodule update a'; holds a/f two
}

t_a_pull_into_a_new_repository() {
  repository; git clone -q --bare . ../origin; rm -rf .git src tests; git init -q .
  agent 'git pull ../origin main' && fail "it reported success"
  told 'was stopped before.*tests'; absent src
}

t_a_partial_clone_that_must_download_first() {
  repository; git clone -q --bare . ../origin.git; git -C ../origin.git config uploadpack.allowFilter true
  git daemon --export-all --listen=127.0.0.1 --reuseaddr --base-path="$HOME/src" 2> /dev/null &
  cd ..; rm -rf app
  must eventually git clone -q --filter=blob:none git://127.0.0.1/origin.git app 2> /dev/null
  cd app || exit
  each_stopped 'git switch topic'; works 'git switch plain'
}

t_a_checkout_of_more_files_than_can_be_open() {
  repository; git switch -q plain; mkdir many; (cd many && seq 700 | xargs touch); git add .; git commit -qm many
  put tests/t late; git commit -qam late; git switch -q main; ulimit -n 400
  each_stopped 'git cherry-pick main..plain'
}

t_the_hook_leaves_a_closed_or_strict_work_tree_to_git() {
  repository
  policy "lane tests \"$P\"" "lane git \"$P/.git\" unprotected" "exclude \"$P/src\""
  works 'git switch plain' 'git rm -q src/b' 'git stash' 'git switch main'; each_stopped 'git switch topic'
  policy "lane tests \"$P/tests\" { strict }"
  works 'git switch plain' 'git switch main'; each_stopped 'git switch topic'
}

t_under_the_fixed_fence_the_hook_stops_what_is_typed() {
  repository; policy "lane tests \"$P/tests\"" 'settings { fence fixed }'
  for line in 'git switch topic' 'cd src && git status && git rebase topic' "cd / && GIT_DIR=$P/.git GIT_WORK_TREE=$P git merge topic" \
    'git pull . topic'; do
    refused agent "$line"; told 'would write .*/tests/.*closed lane `tests`'
  done
  works 'git switch plain && git switch main'
  must owner arm tests 5m; works 'git merge topic'
  package .; package ../one; put package-lock.json '{}'; policy "lane pins \"$P/package-lock.json\"" 'settings { fence fixed }'
  refused agent 'npm install ../one'; told pins
}

t_with_no_fence_the_hook_passes_only_what_keeps_the_work_tree() {
  repository; policy "lane tests \"$P/tests\"" 'settings { fence off }'
  put src/a dirty; git stash -q
  works 'git checkout' 'git checkout -b one' 'git switch -c two' 'git stash drop' 'git reset main' 'git restore src'
  for line in 'git switch topic' 'git checkout -b three topic' 'git checkout -f' 'git switch --orphan four' 'git stash'; do
    refused agent "$line"; told tests
  done
}

package() { put "$1/package.json" "{\"name\": \"$(basename "$1")\", \"version\": \"1.0.0\"${2-}}"; }
unchanged() {
  local before; before=$(listing .)
  agent "$1" && fail "it reported success: $1"
  told "was stopped before.*closed lane .$LANE"; [ "$(listing .)" = "$before" ] || fail "it was left half done: $1"
}

t_npm_changes_both_files_or_neither() {
  export npm_config_offline=true npm_config_audit=false npm_config_update_notifier=false LANE=pins
  package . ', "scripts": {"install-all": "true", "update": "true"}'; package ../one; package ../two; mkdir src; must npm install ../one
  policy "lane pins \"$P/package-lock.json\""; cli=$(realpath "$(type -P npm)")
  for line in 'npm install ../two' 'cd src && npm i -D ../../two' "cd / && npm --prefix $P add $P/../two" 'npm rm one' 'npm version patch' \
    'npm inst ../two' 'npm uninst one' 'npm --fund false i ../two' 'npm --fetch-retries 0 i ../two' 'npm link --save ../two' \
    'npm_config_save=false npm i --save ../two' "node $cli i ../two" "$cli i ../two"; do
    unchanged "$line"
  done
  works 'npm_config_save=false npm i ../two' 'npm i --save false ../two' "node $cli -s run update"
  works 'npm ci' 'npm run update' 'npm install --dry-run ../two' 'npm pkg set description=x' 'npm install --no-package-lock ../two'
  policy "lane pins \"$P/package.json\""
  unchanged 'npm uninstall two'
  works 'npm install' 'npm install --omit dev'
}

t_the_files_that_other_package_managers_would_change() {
  # Only the command line is read, so any program can stand in.
  mkdir "$W/jobs/bin"; export PATH=$W/jobs/bin:$PATH LANE=pins
  for name in pnpm yarn bun uv poetry pdm composer bundle; do ln -s /bin/true "$W/jobs/bin/$name"; done
  package . ', "workspaces": ["member"]'; package member; put pnpm-workspace.yaml
  touch pnpm-lock.yaml yarn.lock bun.lockb pyproject.toml composer.json Gemfile
  policy "lane pins \"$P/*.lock\", \"$P/bun.lockb\", \"$P/pnpm-lock.yaml\""
  for line in 'pnpm add -D x' 'pnpm --filter member remove x' 'cd member && yarn add x' 'yarn workspace member add x' 'bun i x' \
    'uv add -r requirements.txt' "cd / && uv --directory $P remove x" 'poetry update' 'pdm add x' 'composer require x/y' 'bundle add x'; do
    unchanged "$line"
  done
  works 'pnpm install' 'pnpm add -g x' 'pnpm run update' 'yarn global add x' 'yarn add --no-lockfile x' 'uv add --frozen x' \
    'uv add --script a.py x' 'uv run add' 'poetry add --dry-run x' 'poetry self add x' 'composer require --no-update x/y'
}
