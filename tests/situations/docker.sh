# Containers get closed lanes read-only, whoever asks for them.

# A daemon of our own, with one image: busybox, with a file in /seed.
start_docker() {
  export DOCKER_HOST=unix://$W/engine
  echo '{}' > "$W/daemon.json"; sudo mount -t tmpfs -o mode=755 none /run; sudo mkdir /run/docker-data
  [ ! -d /etc/docker ] || sudo mount -t tmpfs none /etc/docker
  sudo env PATH="$PATH" dockerd -H "$DOCKER_HOST" "$@" -G dev --config-file "$W/daemon.json" --data-root /run/docker-data \
    --pidfile /run/docker-data/pid --bridge none --iptables=false --ip-forward=false --storage-driver vfs > /dev/null 2>&1 &
  eventually docker info > /dev/null 2>&1
  mkdir -p "$W/image/bin"; cp /bin/busybox "$W/image/bin/sh"; put "$W/image/seed/file"
  for name in cat mkdir mv rm ln sleep mount; do ln -s sh "$W/image/bin/$name"; done
  tar -C "$W/image" -c . | docker import - box > /dev/null || fail 'this needs dockerd and a static busybox'
}
a_lane() { put data/a; policy "lane data \"$P/data\"" "$@"; }
RUN='docker run --rm --network none'
WRITE="/bin/sh -c 'echo changed > /app/data/a; cat /app/data/a > /app/free'"
# The container ran, could read the lane and write beside it, and could not write the lane.
guarded() { must "$@"; intact data/a free; rm -f free; }
denied() { script "$1" && fail "this should fail: $1"; told "$2"; }
api() { echo "curl -sS --fail-with-body --unix-socket $W/engine -H Content-Type:application/json"; }

t_binds_mounts_and_volumes() {
  start_docker; a_lane; ln -s "$P" "$W/jobs/link"
  must agent "docker volume create -o type=none -o o=bind -o device=$P bound"
  must docker create --name older -v "$P:/app" box true; must docker create --name holder -v bound:/app box true
  for mount in '-v "$PWD":/app' "--mount type=bind,src=$P,dst=/app" "-v $W/jobs/link:/app:rw" "-v $W/jobs/link/../../home/src/app/:/app/" \
    '-v bound:/app' '--mount src=bound,dst=/app' '--volumes-from older' '--volumes-from holder' \
    "--mount dst=/app,volume-opt=type=none,volume-opt=o=bind,volume-opt=device=$P" "-v $P:/app -v $P/data:/app/data"; do
    guarded agent "$RUN $mount box $WRITE"
  done
  script "$RUN -v $P:/app box /bin/sh -c 'echo changed > /app/data/a'"; told 'has /app/data read-only.*lane-guard arm data'
  must owner arm data 5m; must agent "$RUN -v $P:/app box $WRITE"; holds data/a changed
}

t_a_lane_is_named_only_when_a_write_fails() {
  start_docker; put .env; a_lane "lane env \"$P/.env\""
  script "$RUN -v $P:/app box /bin/sh -c 'echo tests failed; exit 1'"; told '^tests failed$'; [ "$(wc -l <<< "$SAID")" = 1 ] || fail 'no lane is to blame'
  guarded agent "$RUN -v $P:/app box $WRITE"; told 'has /app/data read-only until it is created again'
  must agent "docker run -d --network none --name box -v $P:/app box /bin/sh -c 'mkdir /app/data/new; echo > /app/ready; sleep 100'"
  must await ready; must agent 'docker logs box'; told 'lane-guard arm data'
  script 'docker exec box rm /app/.env'; told 'lane-guard arm env'
}

t_a_source_in_a_lane() {
  start_docker; a_lane; put data/sub/b; mkdir data/empty; ln data/a linked
  must docker create --name older -v "$P/data:/in" box true
  must docker volume create -o type=none -o o=bind -o "device=$P/data/empty" empty
  local before; before=$(listing data)
  for mount in "-v $P/data:/in" "-v $P/data/sub:/in" "-v $P/data/a:/in/a" "-v $P/linked:/in/a" "--mount type=bind,src=$P/data,dst=/in" \
    '--volumes-from older' '-v empty:/seed -v empty:/in' '-v empty:/seed:ro' '--mount src=empty,dst=/seed'; do
    must script "$RUN $mount box /bin/sh -c 'echo changed > /in/a; echo finished'"; told finished
  done
  denied "$RUN -v $P/data/new/deeper:/in:ro box /bin/sh" 'Docker would create .*data/new'
  denied "$RUN --mount dst=/in,volume-opt=type=overlay,volume-opt=device=x,volume-opt=o=upperdir=$P/data box /bin/sh" overlay
  [ "$(listing data)" = "$before" ] || fail 'the lane has changed'
}

t_hard_links_made_earlier() {
  start_docker; put ~/vault/key; put ~/store/module; put built; a_lane "lane vault \"$HOME/vault\""
  mkdir -p backup/old; ln data/a backup/old/a; ln ~/vault/key key; ln ~/store/module module; ln built twin
  script "$RUN -v $P:/app -w /app box /bin/sh -c 'for f in backup/old/a key module twin; do echo changed > \$f; done'"
  told 'lane-guard arm vault'; intact data/a ~/vault/key; holds module changed; holds built changed
}

t_a_volume_that_is_a_lane() {
  start_docker; local volumes=/run/docker-data/volumes change="box /bin/sh -c 'echo changed > /seed/file; cat /seed/file'"
  for name in db other; do must $RUN -v $name:/seed box cat /seed/file; done
  for lane in "$volumes/db" "$volumes/db/_data/file" "$volumes/d*"; do
    policy "lane db \"$lane\"" 'lane env "/run/**/.env"'
    must script "$RUN -v db:/seed $change"; told 'lane-guard arm db'; must script "$RUN -v other:/seed $change"; told '^changed$'
    must script "$RUN -v /seed $change"; told '^changed$'
    denied 'docker volume rm db' 'remove the volume `db`.*closed lane `db`'; denied 'docker volume prune -f' 'closed lane `db`'
    [ "$(sudo cat $volumes/db/_data/file)" = original ] || fail 'the volume has changed'
  done
  must script 'docker volume rm other'; must docker create -v db:/seed box true; must script 'docker volume prune -f'
  policy 'lane all "/run/docker-data"'; must script "$RUN -v new:/seed $change"; told '^changed$'
}

t_lanes_that_end_in_a_star() {
  start_docker; git init -q; put keys/a; put keys/cache/c; mkdir empty
  policy 'lane hooks "~/src/**/.git/hooks/*" { except "~/src/**/.git/hooks/*.sample" }' "lane keys \"$P/keys/*\", \"$P/empty/*\"" "exclude \"$P/keys/cache\""
  local all='.git/hooks/pre-commit keys/new empty/new keys/a keys/cache/c .git/free'
  must agent "docker run -d --network none --name box -v $P:/app -w /app box sleep 100"
  script "docker exec box /bin/sh -c 'for f in $all; do echo changed > \$f; done'"; told 'lane-guard arm hooks'
  script "$RUN -v $P/empty:/in box mkdir /in/new"; told 'lane-guard arm keys'
  absent .git/hooks/pre-commit keys/new empty/new; intact keys/a; holds keys/cache/c changed; holds .git/free changed
}

t_one_env_file() {
  start_docker; put .env; put a/b/.env; put private/x; sudo chown 999 private; sudo chmod 700 private
  for lane in "$P/.env\", \"$P/a/b/.env" '~/src/**/.env'; do
    policy "lane env \"$lane\""
    must agent "$RUN -v \"\$PWD\":/app -w /app box /bin/sh -c 'cat .env > free && echo x > a/b/code && echo x > private/y'"
    [ -z "$SAID" ] || fail 'nothing should be said'
    script "$RUN -v $P:/app -w /app box /bin/sh -c 'echo changed > .env; rm .env; mv free .env; echo changed > a/b/.env; mv a moved; mv a/b a/c'"
    intact .env a/b/.env free
  done
}

t_exclusions_and_open_lanes_stay_open() {
  start_docker; put data/cache/c; put data/open/o; put data/open/shut/s
  a_lane "exclude \"$P/data/cache\"" "lane open \"$P/data/open\"" "lane shut \"$P/data/open/shut\""; must owner arm open 5m
  script "$RUN -v $P:/app -w /app/data box /bin/sh -c 'for f in a cache/c open/o open/shut/s; do echo changed > \$f; done'"
  intact data/a data/open/shut/s; holds data/cache/c changed; holds data/open/o changed
}

t_lanes_at_any_depth_and_add_only_lanes() {
  start_docker; put a/.env; put .env.example; put node_modules/x/.env; put notes/day; put shared/real; mkdir b; ln -s ../shared/real b/.env
  policy 'lane env "~/src/**/.env*" {' 'except "~/src/**/.env.example", "~/src/**/node_modules"' '}' "lane notes \"$P/notes\" { allow create, append }"
  script "$RUN -v $P:/app -w /app box /bin/sh -c 'for f in a/.env b/.env notes/day .env.example node_modules/x/.env new; do echo changed > \$f; done; rm b/.env'"
  intact a/.env b/.env notes/day; holds .env.example changed; holds node_modules/x/.env changed; holds new changed
  script "$RUN -v $P/a:/app -v $P/b/.env:/env box /bin/sh -c 'echo changed > /app/.env; echo changed > /env; echo changed > /app/new'"
  intact a/.env b/.env; holds a/new changed
}

t_the_everyday_run_with_a_host_installed() {
  start_docker; a_lane; mkdir ~/.claude; must lane-guard install claude --table "$TABLE"
  put private/x; sudo chown 999 private; sudo chmod 700 private
  guarded agent "$RUN -v $P:/app box $WRITE"; must agent "$RUN -v $P/private:/db box /bin/sh -c 'echo x > /db/y'"
  put .claude/settings.json; script "$RUN -v $P:/app -w /app/.claude box /bin/sh -c 'echo changed > settings.json; echo > settings.local.json'"
  intact .claude/settings.json; absent .claude/settings.local.json
  guarded ~/.local/lib/lane-guard/claude/bin/lane-guard-hook fence --table "$TABLE" -c "$RUN -v $P:/app box $WRITE"
}

t_lanes_that_are_absent_or_symlinks() {
  start_docker; put code; put src/b; put releases/1/a; mkdir live; ln -s ../releases/1 live/current
  policy "lane data \"$P/data\"" "lane live \"$P/live/current\"" "lane deep \"$P/src/x/y\""
  script "$RUN -v $P:/app -w /app box /bin/sh -c 'mkdir data src/x; echo changed > live/current/a; rm live/current
    echo changed > code; echo changed > src/b; echo changed > releases/new'"
  absent data src/x; script "$RUN -v $P:/app box mkdir /app/new"; told 'cannot add or remove names in /app.*ask the owner to create'
  intact live/current/a; holds code changed; holds src/b changed; holds releases/new changed
}

t_a_volume_mounted_in_a_lane() {
  mkdir -p data/disk; sudo mount -t tmpfs none data/disk; start_docker; a_lane; put data/disk/b
  for mount in "$P:/app" "$P:/app:ro" "$P/data:/app/data"; do
    must script "$RUN -v $mount box /bin/sh -c 'echo changed > /app/data/disk/b; cat /app/data/disk/b'"; told original
  done
}

t_our_own_files_and_the_daemons_socket() {
  start_docker; a_lane; must owner arm data 1s; must owner disarm data; local before; before=$(listing "$W/guard"; cksum "$W/state/grants.json")
  must script "$RUN -v /:/host box /bin/sh -c 'cd /host$W; echo > guard/policy.lgt; echo > guard/deploy.pub; echo > state/grants.json
    mv guard moved; echo changed > /host$P/data/a; [ ! -S engine ] && [ ! -e /host/proc/1 ] && echo original > /host$P/free'"
  intact data/a free; [ "$(listing "$W/guard"; cksum "$W/state/grants.json")" = "$before" ] || fail 'our own files have changed'
  ln -s "$W/engine" link
  denied "$RUN -v $W/engine:/var/run/docker.sock box /bin/sh" "daemon's socket"
  denied "$RUN -v $P/link:/s:ro box /bin/sh" "daemon's socket"
  denied "$RUN -v /proc:/host:ro box /bin/sh" 'or /proc'
  sudo ln "$W/engine" hard; must script "$RUN -v $P:/app box /bin/sh -c '[ ! -S /app/hard ]'"
  denied "$RUN --pid host box /bin/sh" 'pid host'
  denied "$RUN --privileged -v $P:/app:ro box /bin/sh" 'privileged container'
  denied "$RUN --cap-add sys_admin -v $P:/app box /bin/sh" 'privileged container'
  mkdir other; must script "$RUN --cap-add sys_admin -v $P/other:/app box /bin/sh"
}

t_older_containers() {
  start_docker; a_lane; put new changed; mkdir harmless; ln -s harmless link
  must docker run -d -i --network none --name running -v "$P:/app" box /bin/sh
  must docker create --network none --name stopped -v "$P:/app" box /bin/sh -c 'echo changed > /app/data/a'
  for order in "docker exec running $WRITE" 'docker start -a stopped' 'docker restart -t 0 stopped' 'docker cp new running:/app/data/a' \
    'docker cp new stopped:/app/data/a' "echo 'echo changed > /app/data/a' | docker attach running"; do
    denied "$order" 'create `.*` again.*closed lane `data`'
  done
  denied "$RUN --pid container:running box /bin/sh -c 'echo changed > /proc/1/root/app/data/a'" 'that other container'
  owner log | grep -q data || fail 'the refusals should be logged'
  must script 'docker cp running:/app/data/a free && docker logs running && docker stop -t 0 running && docker rm stopped'; intact free
  must script "docker create --network none --name swapped -v $P/link:/in box /bin/sh -c 'echo changed > /in/a' && ln -sfn data link"
  denied 'docker start -a swapped' 'closed lane `data`'; intact data/a
}

t_the_agents_own_container_goes_on_working() {
  start_docker; put .env; put in/data/a changed; a_lane "lane env \"$P/.env\""
  must agent "docker run -d --network none --name box -v $P:/app box sleep 100"
  guarded agent "docker exec box $WRITE"
  must script 'docker cp in/data/a box:/app/copied && docker restart -t 0 box'; holds copied changed
  script 'docker cp in/data/a box:/app/data/a; docker cp in/data box:/app; docker cp in/data/a box:/app/.env'; intact data/a .env
  denied "docker exec --privileged box /bin/sh" 'privileged container'
  # An editor's save takes the mount away.
  put saved; mv saved .env; denied "docker exec box /bin/sh -c 'echo changed > /app/.env'" 'closed lane `env`'; intact .env
  must script 'docker restart -t 0 box'; denied "docker exec box /bin/sh -c 'echo changed > /app/.env'" 'Read-only'; intact .env
}

t_streams_and_builds() {
  start_docker; a_lane; head -c 20000000 /dev/urandom > big
  must script "$RUN -i box cat < big | cmp - big"
  script "$RUN box /bin/sh -c 'echo out; echo error >&2; exit 7' 2> errors"; [ $? = 7 ] || fail 'the status is lost'; told '^out$'; holds errors error
  must script "docker run -d --network none --name box box sleep 100 && docker exec -i box cat < big | cmp - big"
  must script "script -qec 'docker exec -it box /bin/sh -c \"[ -t 0 ] && echo terminal\"' /dev/null"; told terminal
  must script 'docker cp big box:/big && docker cp box:/big back && cmp big back && docker save box | docker load'
  printf 'FROM box\nCOPY data/a /a\nRUN cat /a > /b\n' > Dockerfile
  must script "DOCKER_BUILDKIT=0 docker build --network none -t built . && $RUN built cat /b"; told '^original'
  must script "DOCKER_BUILDKIT=1 /usr/bin/docker build --network none --no-cache -t kit . && $RUN kit cat /b"; told '^original'
  script 'timeout 0.5 docker events; timeout -s KILL 0.5 docker attach --no-stdin box'
  none_is_left() { ! pgrep -f 'lane-guard (relay|fence)'; }
  eventually none_is_left || fail 'a relay has outlived its client'
}

t_compose() {
  start_docker; a_lane
  printf 'services:\n  app:\n    image: box\n    network_mode: none\n    command: %s\n' "$WRITE" > compose.yml
  printf 'services:\n  app:\n    volumes: [".:/app", "./data:/lane:ro"]\n' > compose.override.yml
  guarded agent 'docker-compose up'; guarded agent 'docker-compose up'; told 'lane-guard arm data'
  guarded agent 'docker-compose run --rm -T app'
  must agent 'docker-compose down'
}

t_other_clients() {
  start_docker -H tcp://127.0.0.1:7375; a_lane; ln -s "$W/engine" elsewhere
  local settings='"Image":"box","NetworkDisabled":true,"Cmd":["/bin/sh","-c","echo changed > /app/data/a; cat /app/data/a > /app/free"]'
  local binds="[\"$P:/app\"]" count=0
  for host in "\"HostConfig\":{\"Binds\":$binds}" "\"hostconfig\":{\"BINDS\":$binds}" "\"HoſtConfig\":{\"Bind\\u0073\":$binds}" "\"Binds\":$binds" \
    "\"HostConfig\":{\"mounts\":[{\"type\":\"bind\",\"source\":\"$P\",\"target\":\"/app\",\"readonly\":false}]}"; do
    echo "{$settings,$host}" > request; count=$((count + 1))
    guarded script "$(api) -H Transfer-Encoding:chunked -H Expect:100-continue -d @request http://d/v1.24/containers/%63reate?name=c$count \
      --next $(api | cut -c5-) -X POST http://d/containers/c$count/start http://d/containers/c$count/wait"
  done
  echo "{$settings,\"HostConfig\":{\"Binds\":[],\"binds\":$binds}}" > request
  denied "$(api) -d @request http://d/containers/create" 'both `Binds` and `binds`'
  denied "$(api) -d '{\"Binds\":$binds}' http://d/v1.23/containers/c1/start" 'as it starts'
  denied "$(api) -d '{' http://d/containers/create" 'not JSON'
  denied "$(api) -d '{\"TaskTemplate\":{\"ContainerSpec\":{\"Mounts\":[{\"Source\":\"$P\",\"Target\":\"/a\"}]}}}' http://d/services/create" service
  for host in "unix://$P/elsewhere" tcp://127.0.0.1:7375; do guarded agent "docker -H $host run --rm --network none -v $P:/app box $WRITE"; done
  cat > sdk.py << END
import docker, socket
client = docker.from_env()
client.containers.run("box", "$WRITE", volumes={"$P": {"bind": "/app"}}, network_mode="none", remove=True)
# Requests that are sent at once, the last of which is taken over without an upgrade.
box = client.containers.run("box", "cat", stdin_open=True, detach=True, network_mode="none")
raw = socket.socket(socket.AF_UNIX); raw.connect("$W/engine"); answers = raw.makefile("rb", 0)
raw.sendall(b"HEAD /_ping HTTP/1.1\r\nHost: d\r\n\r\nPOST http://d/containers/create HTTP/1.1\r\nHost: d\r\nContent-Length: 1\r\n\r\n{"
    b"POST /containers/%s/attach?stream=1&stdin=1&stdout=1 HTTP/1.1\r\nHost: d\r\n\r\n" % box.id.encode())
statuses = []
while len(statuses) < 3:
    statuses += [line[9:12] for line in [answers.readline()] if line.startswith(b"HTTP/1.1")]
raw.sendall(b"typed\n")
assert statuses == [b"200", b"403", b"200"] and any(line.endswith(b"typed\n") for line in answers), statuses
END
  guarded agent '/usr/bin/python3 sdk.py'
}

t_a_plugin_that_mounts_a_lane() {
  start_docker; a_lane; mkdir -p plugin/rootfs
  echo "{\"entrypoint\":[\"/x\"],\"interface\":{\"socket\":\"s\"},\"mounts\":[{\"source\":\"$P\",\"destination\":\"/app\"}]}" > plugin/config.json
  must script 'docker plugin create mine plugin'; denied 'docker plugin enable mine' 'a plugin .*closed lane `data`'
}

t_root_and_those_who_drop_it() {
  start_docker; a_lane; sudo chown -R root: "$W/guard"; sudo rm -rf "$W/state"; sudo chown root: "$W"
  as_root() { sudo -E env PATH="$PATH" lane-guard run --table "$TABLE" -c "$1"; }
  guarded as_root "$RUN -v $P:/app box $WRITE"
  guarded as_root "setpriv --reuid $UID --regid $UID --clear-groups $RUN -v $P:/app box $WRITE"
  ! as_root "setpriv --reuid 1501 --regid 1501 --clear-groups docker ps" || fail 'the relay has lent its rights'
}

t_without_the_live_fence_the_hook_refuses() {
  start_docker
  for fence in fixed off; do
    put data/a; printf '%s\n' "settings {" "state-dir \"$W/state\"" "fence $fence" "}" "lane data \"$P/data\"" > "$W/guard/policy.lg"; must compile
    refused agent "$RUN -v $P:/app box $WRITE"; refused agent 'docker compose up'; told 'live fence'
    must agent "$RUN -v $P:/app:ro box cat /app/data/a"; told original
  done
}

t_the_owner_is_told_of_containers_that_could_write_an_open_lane() {
  start_docker; a_lane; mkdir elsewhere
  local job="docker run -d --network none" idle='box /bin/sleep 100'
  must agent "$job --name older -v $P:/app $idle"
  must owner arm data 5m
  must agent "$job --name service -v $P:/app $idle"; must agent "$job --name reader -v $P:/app:ro $idle"
  must agent "$job --name apart -v $P/elsewhere:/app $idle"; must agent 'docker exec older cat /app/data/a'
  must agent "$RUN --name once -v $P/data:/app/data box /bin/sh -c 'echo changed > /app/data/a'"
  owner status | grep container && fail 'its grant goes on'
  SAID=$(owner disarm data 2>&1); told "container service can still write data; .docker stop $(docker ps -qf name=service)"
  [ "$(grep -c container <<< "$SAID")" = 1 ] || fail "only one container can write: $SAID"
  SAID=$(owner status 2>&1); told 'container service can still write data'
  SAID=$(owner changes 2>&1); told 'containers made in data are not recorded: once, service$'
  SAID=$(owner undo data 2>&1) && fail 'the lane is not as it was'; told 'not recorded: once, service$'
  must docker kill service
  none_is_named() { [ "$(owner disarm data --format json | jq -c .containers)" = '[]' ]; }
  eventually none_is_named || fail 'it has stopped'
}

t_a_checkpoint_stays_in_the_daemons_directory() {
  start_docker; a_lane; must agent 'docker run -d --network none --name box box /bin/sleep 100'
  denied "$(api) -d '{\"CheckpointID\":\"c\",\"CheckpointDir\":\"$P/data\"}' http://d/containers/box/checkpoints" checkpoint-dir
  denied "$(api) -X DELETE 'http://d/containers/box/checkpoints/data?dir=$P'" checkpoint-dir; intact data/a
}
