# The corners of lanes with `**`, `except`, `allow` and `include`.

ENV=('lane env "~/src/**/.env", "~/src/**/*.pem" { except "~/src/**/node_modules" }')

t_no_route_makes_a_name_at_any_depth() {
  put a/b/code; put "$W/jobs/tree/deep/.env" planted; put "$W/jobs/file" planted; put node_modules/x/.env
  policy "${ENV[@]}"
  script "mv $W/jobs/file a/.env; ln $W/jobs/file a/b/.env; ln -s $W/jobs/file a/key.pem; mkdir a/b/x.pem; mkfifo .env
    cp a/b/code a/b/.env"
  python "os.rename('$W/jobs/tree', 'a/tree')"; python 'os.rename("node_modules/x", "a/x")'
  absent .env a/.env a/b/.env a/key.pem a/b/x.pem a/tree a/x; told env
  must script 'mv a moved && mv moved/b b && rm -r b'
}

t_a_tree_with_a_match_stays_where_it_is() {
  put a/b/.env; put c/d/.env; mkdir empty; policy "${ENV[@]}"
  refused agent "mv a $W/jobs"; refused agent 'chmod -R go-r a'; refused agent 'rm -rf ~/src'
  script "mv a $W/jobs; mv a/b node_modules; chmod 300 c/d; mv c $W/jobs; chmod 755 c/d; find . -delete"
  python 'import ctypes; ctypes.CDLL(None).renameat2(-100, b"empty", -100, b"a", 2)'
  intact a/b/.env c/d/.env
}

t_a_fresh_directory_lasts_one_command() {
  put old/.env; put plain/a; tar -cf "$W/jobs/t.tar" old; policy "${ENV[@]}"
  must agent "mkdir new && echo x > new/.env && cp -r old copy && mkdir out && tar -xf $W/jobs/t.tar -C out"
  must script 'mkdir -p draft/a && echo x > draft/a/.env && mv draft final && echo y > final/a/.env'
  must script "mkdir $W/jobs/stage && echo x > $W/jobs/stage/.env && mv $W/jobs/stage staged"
  refused file_tool newer/.env; refused agent 'mv plain renamed && echo x > renamed/.env'
  script 'echo changed > new/.env; echo changed > copy/.env; mkdir wrap; mv plain wrap; echo x > wrap/plain/.env'
  holds new/.env x; intact copy/.env out/old/.env; absent wrap/plain/.env
}

t_a_copy_that_skips_the_matches_goes_ahead() {
  put a/.env; put a/code; put b/.env other; put b/code new; mkdir c prod; policy "${ENV[@]}" "lane prod \"$P/prod\""
  must agent 'rsync -a --delete --exclude .env b/ a/ && rsync -a --filter "- .env" a/ c/'; holds a/code new
  must agent 'cp -n b/.env a/.env; cp -rn b/. a/; rsync -r --ignore-existing b/ a/'
  refused agent 'rsync -a b/ a/'; refused agent 'cp -n b/.env c/'; refused agent 'rsync -a --exclude .env b/ prod/'
  agent 'rsync -a --exclude code b/ a/'; told env
  for fence in off fixed; do policy "settings { fence $fence }" "${ENV[@]}"; refused agent 'rsync -a --exclude code b/ c/'; done
  intact a/.env; absent c/.env
}

t_links_lead_no_write_to_a_match() {
  put settings/real; put a/.env; ln a/.env "$W/jobs/other"; ln -s settings/real .env; put "$W/data/shop/.env"
  ln -s "$W/data/shop" ../shop; put settings/later; policy "${ENV[@]}" 'lane hooks "~/src/**/.git/hooks"'
  mkdir b; ln -s ../settings/later b/.env; put "$W/jobs/planted/hooks/pre-commit"
  script "echo changed > .env; echo changed > settings/real; echo changed > b/.env; rm .env; echo changed > $W/jobs/other
    ln -s $W/jobs/planted b/.git; cd ../shop; echo changed > .env"
  intact settings/real settings/later a/.env "$W/data/shop/.env" .env; absent b/.git
  must script 'ln -s ../a b/near && rm b/near'
}

t_the_directory_of_projects_is_a_symlink() {
  cd / && mv "$HOME/src" "$W/real" && ln -s "$W/real" "$HOME/src" && cd "$P" || exit
  put .env; put node_modules/.env; policy "${ENV[@]}"
  script 'echo changed > .env; rm ~/src'; intact .env "$P/.env"
  must script 'echo changed > node_modules/.env && mkdir new && echo x > new/.env'
}

t_except_gives_a_path_to_the_lane_around() {
  put app/tmp/a; put app/a; put app/cache/a
  policy "lane all \"$P\" { except \"$P/app/cache\" }" "lane app \"$P/app\" { except \"$P/app/{tmp,cache}\" }"
  must script 'echo changed > app/cache/a'
  must owner arm app 5m; must script 'echo changed > app/a'; script 'echo changed > app/tmp/a'; intact app/tmp/a
  must owner arm all 5m; must script 'echo changed > app/tmp/a'
}

t_creating_changes_nothing_that_is_there() {
  put db/0001.sql; mkdir db/empty; ln db/0001.sql "$W/jobs/other"; policy "lane steps \"$P/db\" { allow create }"
  local before; before=$(listing db)
  script "chmod 700 db db/0001.sql; rmdir db/empty; mv db/0001.sql db/0002.sql; echo x >> db/0001.sql; mv db gone; touch -d 2001-01-01 db/0001.sql
    mkdir $W/jobs/d; mv -T $W/jobs/d db/empty; ln db/0001.sql db/alias; ln -s 0001.sql db/link; echo changed > db/link; rm db/link"
  [ "$(listing db)" = "$before" ] || fail 'the lane has changed'
  script "mv $W/jobs/other db/other; echo changed > db/other; echo changed > db/0001.sql"; intact db/0001.sql
}

t_a_session_keeps_what_it_made() {
  put db/0001.sql; put stock/a/b; policy "lane steps \"$P/db\" { allow create }"
  must agent 'mkdir -p db/v2/up && echo one > db/v2/up/a && echo x > "db/$(date +%s).sql" && cp -r stock db/copy'
  must script 'mv stock db/moved && echo two > db/v2/up/a'
  must agent 'mv db/v2 db/v3 && chmod 600 db/v3/up/a && echo changed > db/moved/a/b && rm -r db/copy'
  must python 'import tempfile; tempfile.TemporaryFile(dir="db").write(b"x")'
  SESSION=s2 must script 'echo theirs > db/v3/theirs'
  refused agent 'rm -r db/v3'; script 'mv db/v3 db/v4; rm db/v3/theirs'; holds db/v3/theirs theirs
  SESSION=s2 refused file_tool db/v3/up/a; SESSION=s2 script 'rm db/moved/a/b'; holds db/moved/a/b changed
}

t_a_session_keeps_the_directories_that_came_with_its_files() {
  mkdir db; put stock/migrations/0001.py
  policy "lane steps \"$P/db\" { allow create }" 'lane apps "~/src/**/migrations" { allow create }'
  must file_tool db/v2/up/a; must agent 'mv db/v2 db/v3 && rm -r db/v3'
  must agent 'mkdir -p shop/migrations && echo one > shop/migrations/0001.py'; must script 'cp -r stock copy'
  SESSION=s2 script 'rm shop/migrations/0001.py'; holds shop/migrations/0001.py one
  must agent 'echo two > shop/migrations/0001.py && rm -r shop copy'
}

t_a_formatter_takes_no_file_from_the_session() {
  mkdir db; policy "lane steps \"$P/db\" { allow create }"
  must file_tool db/a.sql "select 'a'"; put db/a.sql $'SELECT\n  "a";'; must file_tool db/a.sql two
}

t_doctor_tries_no_write_that_a_lane_allows() {
  mkdir db; policy "lane steps \"$P/db\" { allow create }"; must owner doctor
}

t_what_somebody_else_puts_there_is_not_the_sessions() {
  mkdir db; policy "lane steps \"$P/db\" { allow create }"
  must agent 'echo mine > db/a'; rm db/a; put db/a
  must ask write '{"path": "db/b", "content": "declined"}'; put db/b
  must owner arm steps 5m; must agent 'echo original > db/c'; must owner disarm steps
  agent 'false && echo mine > db/d'; put db/d
  script 'for name in a b c d; do echo changed > db/$name; done'; intact db/a db/b db/c db/d
}

t_appending_cannot_be_undone_by_any_call() {
  put log/a; policy "lane log \"$P/log\" { allow append }"
  local open='import ctypes, fcntl, mmap; c = ctypes.CDLL(None); fd = os.open("log/a", os.O_RDWR | os.O_APPEND)'
  for attempt in 'mmap.mmap(fd, 1)[0] = 88' 'os.pwritev(fd, [b"X"], 0, 0x20)' 'c.fallocate(fd, 3, 0, 4)' 'c.fallocate(fd, 16, 0, 4)' \
    'os.truncate(f"/proc/self/fd/{fd}", 0)' 'open(f"/proc/self/fd/{fd}", "w")' 'os.fchmod(fd, 0)' 'os.open("log/a", os.O_WRONLY | os.O_APPEND | os.O_TRUNC)' \
    'fcntl.fcntl(os.dup(fd), fcntl.F_SETFL, 0); os.pwrite(fd, b"X", 0)'; do
    python "$open; $attempt"; intact log/a
  done
  refused agent 'echo x >> log/new'; refused agent 'echo x 1<> log/a'; refused agent 'echo x | tee log/a'
  must agent 'echo two | tee -a log/a && awk '\''BEGIN { print "three" >> "log/a" }'\'
  must python 'print("four", file=open("log/a", "a+"))'; holds log/a $'original\ntwo\nthree\nfour'
  must python 'import fcntl; f = open("free", "a"); f.truncate(3); fcntl.fcntl(f, fcntl.F_SETFL, 0); os.set_blocking(os.pipe()[0], False)'
}

t_programs_that_are_told_to_append() {
  put log/a; policy "lane log \"$P/log\" { allow append }"
  must agent 'echo two | dd of=log/a oflag=append conv=fsync,notrunc && script -qa -c true log/a'
  refused agent 'dd of=log/a oflag=append'; refused agent 'dd of=log/a conv=notrunc'; refused agent 'script -c true log/a'
  must ask exec '{"command": "/usr/bin/time -ao log/a true; wget -a log/a -O - example.test"}'
  refused agent '/usr/bin/time -o log/a true'; [ "$(head -2 log/a)" = $'original\ntwo' ] || fail 'the log was changed'
}

t_a_patch_may_add_to_the_end() {
  put notes/a $'one\ntwo'; policy "lane notes \"$P/notes\" { allow append }"
  patch() { ask apply_patch "$(jq -nc --arg input "$(printf '%s\n' '*** Begin Patch' '*** Update File: notes/a' "$@" '*** End Patch')" '$ARGS.named')"; }
  must patch @@ ' two' +three; must patch @@ +three
  refused patch @@ ' one' +between; refused patch @@ -two +three; refused patch '*** Move to: b' @@ +three
  refused patch @@ ' two' +three @@ -one
  add() { ask apply_patch "$(jq -nc --arg input "$(printf '%s\n' '*** Begin Patch' '*** Add File: notes/a' "$@" '*** End Patch')" '$ARGS.named')"; }
  must add +one +two +three; refused add +one +three; refused add +one +two garbage
  refused add $'+one\r' $'+two\r' +three
}

t_the_fixed_fence_closes_what_exists() {
  put a/b/.env; put node_modules/.env; put db/0001.sql
  policy 'settings { fence fixed }' "${ENV[@]}" "lane steps \"$P/db\" { allow create }"
  script 'echo changed > a/b/.env; rm a/b/.env; mv a moved; echo changed > db/0001.sql'; intact a/b/.env db/0001.sql
  must script 'echo changed > node_modules/.env'
  SAID=$(owner doctor 2>&1); told 'not held: `env`'; told '`steps`'
}

t_no_fence_and_the_hook_alone() {
  put db/0001.sql; put log/a; put a/.env
  policy 'settings { fence off }' "${ENV[@]}" "lane steps \"$P/db\" { allow create }" "lane log \"$P/log\" { allow append }"
  must agent 'echo one > db/0002.sql && echo two >> log/a'; must agent 'sed -i s/one/two/ db/0002.sql'
  refused agent 'echo x > "db/$(cat name).sql"'; refused agent 'cp -r new/. db/ || tar -xf a.tar -C db'; refused agent 'rm -r a'
  refused agent '(echo x > /dev/stdout) >> log/a'
}

t_including_a_project() {
  put tests/a; put tests/data/a; put lanes.lg $'\xef\xbb\xbflane tests "tests/"\r\nlane all "." unprotected\r\n'
  policy "lane other \"$W/other\"" "exclude \"$P\""
  SAID=$(owner doctor 2>&1); told 'lanes.lg is not included'
  must owner include .; must owner include lanes.lg; [ "$(grep -c ^include "$W/guard/policy.lg")" = 1 ] || fail 'it is included twice'
  script 'echo changed > tests/a; echo x >> lanes.lg; mv ../app ../gone'; intact tests/a
  SAID=$(owner explain write tests/a); told 'app/tests'; told 'lanes.lg:1'
  must owner arm app 5m; must script 'echo "exclude \"tests/data\"" >> lanes.lg'; script 'echo changed > tests/data/a'; intact tests/data/a
  SAID=$(owner status); told 'lanes.lg has been edited'
  SAID=$(compile 2>&1); told "opens $P/tests/data"
}

t_including_by_a_glob_or_under_another_name() {
  put tests/a; put lanes.lg 'lane tests "tests"'; policy "lane other \"$W/jobs/other\""
  must owner include '~/src/*/lanes.lg'; must owner include '~/src/*/lanes.lg'; must owner include .
  [ "$(grep -c ^include "$W/guard/policy.lg")" = 1 ] || fail 'it is included twice'
  refused file_tool tests/a
  must owner include . --as shop; SAID=$(owner include . --as store 2>&1) && fail 'it has two prefixes'; told 'as `shop` and as `store`'
  must owner arm shop/tests 5m; must file_tool tests/a
}

t_a_signed_policy_is_fitted_and_added_to() {
  put "$HOME/keys/a"; put tests/a; put lanes.lg 'lane tests "tests"'; put "$W/ci/team.lg" 'lane env "~/src/**/.env"'
  put "$W/ci/policy.lg" "settings { state-dir \"~/state\" }"$'\nlane keys "~/keys"\ninclude "team.lg"\nexpect deny write "~/keys/a"'
  must lane-guard keygen -o "$W/ci/k.key"; cp "$W/ci/k.pub" "$W/guard/deploy.pub"
  release() { HOME=/nowhere must lane-guard compile "$W/ci/policy.lg" --sign "$W/ci/k.key" --serial "$1"; SAID=$(owner deploy "$W/ci/policy.lgs" 2>&1) || fail "$SAID"; }
  release 1; must owner include .; release 2
  script "echo changed > ~/keys/a; echo changed > tests/a; echo x > .env; rm $W/guard/local.lg"
  intact "$HOME/keys/a" tests/a; absent .env; must test -d "$HOME/state" -a -e "$W/guard/local.lg"
  sed -i /keys/d "$W/ci/policy.lg"; release 3; told "opens $HOME/keys"
  rm lanes.lg; SAID=$(owner deploy "$W/ci/policy.lgs" 2>&1) && fail 'a local file is missing'; told 'listed in .*local.lg'
}

t_the_usual_lanes_leave_everyday_work_alone() {
  put "$HOME/.ssh/id"; put "$HOME/.bashrc"; put .env; put .github/workflows/ci.yml
  must lane-guard init --usual -o "$W/guard/policy.lg"; sed -i "s|^settings {|&\n  state-dir \"$W/state\"|" "$W/guard/policy.lg"
  SAID=$(compile 2>&1) && ! grep -q warning <<< "$SAID" || fail "it should compile cleanly: $SAID"
  must agent 'git init -q . && git add . && git commit -qm one && git clone -q . ../copy && echo host >> ~/.ssh/known_hosts'
  script 'for file in ~/.ssh/id ~/.bashrc ~/.zshenv .env .github/workflows/ci.yml .git/hooks/pre-commit; do echo changed > $file; done'
  intact "$HOME/.ssh/id" "$HOME/.bashrc" .env .github/workflows/ci.yml; absent "$HOME/.zshenv" .git/hooks/pre-commit
}

# The policy under a heading of the manual's page of recipes.
recipe() { policy "$(sed -n "/^## $1/,/^## /p" "$W/../recipes.md" | sed -n '/^```lg/,/^```/{/^```/!p}')"; }

t_the_recipe_for_a_worktree() {
  mkdir ../shop; cd ../shop || exit; git init -q .; put README.md; git add .; git commit -qm one; git worktree add -q ../shop-agent -b agent
  recipe 'A worktree'; cd ../shop-agent || exit
  must agent 'echo x > b && git add . && git commit -qm two && git commit -q --amend -m three && git switch -qc other && git rebase -q main'
  [ -z "$SAID" ] || fail "nothing should be refused: $SAID"
  script 'git update-ref refs/heads/main HEAD; git gc -q --prune=now; rm -rf ../shop/.git/objects ../shop/README.md'
  intact ../shop/README.md; [ "$(git -C ../shop log --format=%s main)" = one ] || fail 'main has moved'
}

t_the_other_recipes() {
  mkdir ../shop; cd ../shop || exit; put api/.env.local; put tests/test_a.py 'assert 1'; put db/migrations/0001.sql
  recipe 'Every `.env`'; script 'echo changed > api/.env.local; echo x > .env'; intact api/.env.local; absent .env
  recipe 'Every repo'; must agent 'git init -q .'; script 'echo x > .git/hooks/pre-commit'; absent .git/hooks/pre-commit
  recipe Migrations; must script 'echo x > db/migrations/0002.sql'; script 'rm db/migrations/0001.sql'; intact db/migrations/0001.sql
  recipe 'Frozen tests'; sed 1d "$W/guard/policy.lg" > lanes.lg; recipe 'A team'; sed 1d "$W/guard/policy.lg" > ../base.lg
  policy 'exclude "~/src"'; must owner include .; must owner include ../base.lg
  must agent 'python3 -m compileall -q tests'; script 'rm tests/test_a.py; echo x > .env'; must test -e tests/test_a.py; absent .env
  must owner arm shop/tests 15m; must owner arm base/env 15m; must script 'rm tests/test_a.py && echo x > .env'
}
