# Work that is handed to a process outside the fence: tmux, screen, systemd, and sockets that are none of those.

a_lane() { put prod/a; put publish 'echo changed > prod/a; echo done > free'; policy "lane prod \"$P/prod\"" "$@"; }
logged() { owner log | grep -q -- "$1" || fail "the log should have '$1': $(owner log)"; }
as_root() { local file; file=$(mktemp "$W/jobs/XXXXXX.sh"); echo "$1" > "$file"
  SAID=$(sudo -E env PATH="$PATH" lane-guard run --table "$TABLE" --session "$SESSION" -- sh "$file" 2>&1); }
# Root trusts only its own table.
give_policy_to_root() { sudo chown -R root: "$W/guard"; sudo rm -rf "$W/state"; sudo chown root: "$W"; }

t_the_owners_tmux_is_refused_by_any_name() {
  a_lane; must tmux -f /dev/null new-session -d -s owner 'bash --norc'
  local socket=$TMUX_TMPDIR/tmux-$UID/default
  script "tmux send-keys -t owner 'sh publish' Enter 2> /dev/null; tmux new-session -d 'sh publish'"
  told 'tmux server at .*default, which runs outside the fence.*tmux -L'; logged ' daemon '
  must tmux has-session -t owner
  script "ln -s $socket soft; ln $socket hard; mv $socket moved
    for name in soft hard moved $P/moved; do tmux -S \$name new-window -d 'sh publish'; done"
  told 'tmux server'; sleep 0.5; intact prod/a; absent free
  must tmux -S moved has-session -t owner
}

t_a_tmux_under_another_name_is_refused() {
  a_lane; cp "$(command -v tmux)" "$W/jobs/mux"; must "$W/jobs/mux" -S "$W/jobs/s" -f /dev/null new-session -d
  script "tmux -S $W/jobs/s new-window -d 'sh publish'"; told 'tmux server'; absent free
}

t_the_agents_own_tmux_works_across_commands() {
  a_lane
  for options in '' '-L mine'; do
    must agent "tmux $options -f /dev/null new-session -d -s work 'bash --norc'"
    must agent "mkdir -p sub; cd sub; tmux $options send-keys -t work 'sh publish' Enter"
    must await free; intact prod/a; rm free
    must agent "tmux $options capture-pane -p -t work"; told 'Read-only file system'
  done
}

t_the_tmux_of_another_session_or_policy_is_refused() {
  a_lane; must owner arm prod 5m --session s1
  must agent "tmux -L first -f /dev/null new-session -d 'bash --norc'"
  SESSION=s2; script "tmux -L first send-keys 'sh publish' Enter"; told 'another session or policy'
  printf 'settings { state-dir "%s" }\n' "$W/state2" > "$W/lax.lg"; must lane-guard compile "$W/lax.lg" -o "$W/lax.lgt"
  must lane-guard run --table "$W/lax.lgt" --session s2 -- tmux -L lax -f /dev/null new-session -d 'bash --norc'
  script "tmux -L lax send-keys 'sh publish' Enter"; told 'another session or policy'
  must owner_run --fixed --session s2 -- tmux -L fixed -f /dev/null new-session -d 'bash --norc'
  script "tmux -L fixed send-keys 'sh publish' Enter"; told 'outside the fence'
  sleep 0.5; intact prod/a; absent free
}
owner_run() { lane-guard run --table "$TABLE" "$@"; }

t_an_inner_fence_cannot_use_the_tmux_of_the_outer() {
  a_lane; put inner/a; local inner="lane-guard run --table $TABLE --close $P/inner --"
  script "tmux -L outer -f /dev/null new-session -d; $inner tmux -L outer new-window 'echo changed > inner/a'"
  told 'another session or policy'; sleep 0.3; intact inner/a
  must script "$inner tmux -L inner -f /dev/null new-session -d && tmux -L inner ls && $inner tmux -L inner ls"
}

t_screen() {
  a_lane; export SCREENDIR=$W/jobs/screens; mkdir -m 700 "$SCREENDIR"
  must screen -dmS owner bash --norc; must eventually screen -S owner -X select 0
  script "screen -S owner -X stuff 'sh publish\n'; screen -S owner -X screen sh publish; screen -wipe"
  told 'screen session .* outside the fence.*screen -dmS'; sleep 0.5; intact prod/a; absent free
  must screen -S owner -X select 0
  must agent 'screen -dmS mine bash --norc'; must eventually screen -S mine -X select 0
  must script "screen -S mine -X stuff 'sh publish\n'"; must await free; intact prod/a
}

t_root_is_kept_from_tmux_too() {
  a_lane; must sudo -E tmux -S "$W/jobs/root" -f /dev/null new-session -d; must tmux -S "$W/jobs/user" -f /dev/null new-session -d
  give_policy_to_root
  as_root "tmux -S $W/jobs/root new-window 'sh $P/publish'"; told 'tmux server'
  as_root "setpriv --reuid $UID --regid $UID --clear-groups tmux -S $W/jobs/user new-window 'sh $P/publish'"; told 'tmux server'
  must as_root "tmux -S $W/jobs/own -f /dev/null new-session -d"
  must as_root "tmux -S $W/jobs/own new-window 'cd $P; sh publish'"; must await free; intact prod/a
}

# A user's manager and its bus, in a control group of their own.
start_systemd() {
  export XDG_RUNTIME_DIR=/run/user/$UID DBUS_SESSION_BUS_ADDRESS=unix:path=/run/user/$UID/bus
  local units=$HOME/.config/systemd/user; mkdir -p "$units"
  printf '[Unit]\nWants=dbus.socket dbus.service\n' > "$units/own.target"
  printf '[Unit]\nDefaultDependencies=no\n[Socket]\nListenStream=%%t/bus\n' > "$units/dbus.socket"
  printf '[Unit]\nDefaultDependencies=no\n[Service]\nExecStart=dbus-daemon --session --address=systemd: --nofork --systemd-activation\n' > "$units/dbus.service"
  printf '[Service]\nWorkingDirectory=%s\nExecStart=sh publish\n' "$P" > "$units/publish.service"
  sudo sh -c "mount -t tmpfs -o mode=755 none /run; mkdir -p /run/systemd/system $XDG_RUNTIME_DIR; chown $UID $XDG_RUNTIME_DIR"
  sudo sh -c "mount -t tmpfs none /sys/fs/cgroup && mkdir /sys/fs/cgroup/systemd &&
    mount -t cgroup -o none,name=systemd none /sys/fs/cgroup/systemd" || fail 'this needs control groups'
  GROUP=/sys/fs/cgroup/systemd$(sed -n 's/.*name=systemd://p' /proc/self/cgroup)/$(basename "$(dirname "$W")")
  sudo mkdir "$GROUP"; sudo chown -R "$UID" "$GROUP"
  echo $BASHPID > "$GROUP/cgroup.procs"
  /lib/systemd/systemd --user --unit=own.target > /dev/null 2>&1 & MANAGER=$!
  trap stop_systemd EXIT
  eventually busctl --user status org.freedesktop.systemd1 > /dev/null 2>&1 || fail 'this needs systemd and dbus-daemon'
}
stop_systemd() {
  kill -KILL "$MANAGER"; wait "$MANAGER"
  local self=$BASHPID; sudo sh -c "echo $self > $GROUP/../cgroup.procs"
  find "$GROUP" -name cgroup.procs -exec cat {} + | xargs -r kill -KILL
  for _ in $(seq 50); do sudo find "$GROUP" -depth -type d -delete 2> /dev/null && break; sleep 0.1; done
}

t_systemd_answers_questions_and_runs_nothing() {
  a_lane; start_systemd
  local manager='org.freedesktop.systemd1 /org/freedesktop/systemd1 org.freedesktop.systemd1.Manager'
  local unique; unique=$(busctl --user status org.freedesktop.systemd1 | sed -n 's/^UniqueName=//p')
  ln -s "$XDG_RUNTIME_DIR/bus" other
  for order in 'systemd-run --user -d sh publish' 'systemd-run --user -d --wait --pipe sh publish' \
    'systemd-run --user -d --on-active=0.1 sh publish' 'systemctl --user start publish' \
    'systemd-run --user --scope -p Wants=publish.service true' \
    "busctl --user call $manager StartUnit ss publish.service replace" \
    "busctl --address unix:path=$P/other call $unique ${manager#* } RestartUnit ss publish.service replace" \
    'dbus-send --session --type=method_call --print-reply --dest=org.freedesktop.systemd1 /org/freedesktop/systemd1/unit/publish_2eservice org.freedesktop.systemd1.Unit.Start string:replace'; do
    script "$order" && fail "this should fail: $order"
    told 'refused to ask systemd.*unfenced systemctl'
  done
  sleep 0.5; intact prod/a; absent free; logged ' daemon '
  for question in 'systemctl --user is-active dbus' 'systemctl --user list-units' 'systemctl --user cat publish' \
    "busctl --user get-property $manager Version" "busctl --user introspect ${manager% *}"; do
    must agent "$question"; [ "$SAID" = "$($question 2>&1)" ] || fail "$question answers differently"
  done
  must agent 'systemctl --user status dbus'; told 'active \(running\)'
  must script 'systemd-run --user --scope sh publish'; holds free done; intact prod/a
}

t_a_proxy_at_the_usual_name_is_held_too() {
  a_lane; start_systemd; sudo install -d -o "$UID" /run/user/7 /run/user/7/systemd
  cat > proxy.py << 'END'
import socket, sys, threading
def copy(source, sink):
    while data := source.recv(4096): sink.sendall(data)
listener = socket.create_server(sys.argv[1], family=socket.AF_UNIX)
while client := listener.accept()[0]:
    bus = socket.socket(socket.AF_UNIX); bus.connect(sys.argv[2])
    for ends in (client, bus), (bus, client): threading.Thread(target=copy, args=ends).start()
END
  for name in /run/user/7/bus /run/user/7/systemd/private; do
    python3 proxy.py "$name" "$XDG_RUNTIME_DIR/bus" & must await "$name"
    local call="dbus-send --bus=unix:path=$name --print-reply --dest=org.freedesktop.systemd1 /org/freedesktop/systemd1 org.freedesktop.systemd1.Manager"
    script "$call.StartUnit string:publish.service string:replace"; told 'refused to ask systemd'
    must script "$call.ListUnits"
  done
  intact prod/a
}

t_a_bus_outside_carries_calls_and_descriptors() {
  a_lane
  cat > service.py << 'END'
import os, sys, dbus, dbus.service, dbus.mainloop.glib
from gi.repository import GLib
bus = dbus.SessionBus(mainloop=dbus.mainloop.glib.DBusGMainLoop())
class Echo(dbus.service.Object):
    @dbus.service.method("x.Echo", "hs", "hs")
    def Echo(self, descriptor, text):
        return descriptor, text
Echo(bus, "/x"); name = dbus.service.BusName("x.Echo", bus); open("serving", "w"); GLib.MainLoop().run()
END
  cat > client.py << 'END'
import os, dbus
bus, (reader, writer), text = dbus.SessionBus(), os.pipe(), "é" * 2_000_000
descriptor, echo = bus.call_blocking("x.Echo", "/x", "x.Echo", "Echo", "hs", [writer, text])
os.write(descriptor.take(), b"through")
assert (os.read(reader, 7), echo) == (b"through", text)
print(bus.call_blocking("org.freedesktop.DBus", "/", "org.freedesktop.DBus", "GetConnectionUnixProcessID", "s", [bus.get_unique_name()]) == os.getpid())
END
  DBUS_SESSION_BUS_ADDRESS=$(dbus-daemon --session --fork --print-address --address "unix:abstract=$W/bus"); export DBUS_SESSION_BUS_ADDRESS
  /usr/bin/python3 service.py & must await serving
  must agent '/usr/bin/python3 client.py'
  script 'dbus-send --type=method_call --print-reply --dest=x.Echo /org/freedesktop/systemd1 x.Y.StartUnit'; told 'refused to ask systemd'
  # The agent's own bus is not relayed.
  must script "rm serving; dbus-run-session sh -c '/usr/bin/python3 service.py & until [ -e serving ]; do sleep 0.05; done; /usr/bin/python3 client.py'"
  told True
}

t_roots_bus_is_relayed_with_the_callers_ids() {
  a_lane; local ask="dbus-send --print-reply --dest=org.freedesktop.DBus" bus
  echo '<busconfig><listen>unix:tmpdir=/run</listen><policy context="default"><allow user="*"/><allow send_destination="*"/>
    <allow receive_sender="*"/></policy></busconfig>' > bus.conf
  for bus in system_bus_socket other; do
    sudo dbus-daemon --config-file bus.conf --address "unix:path=$P/$bus" & must await "$bus"
    export DBUS_SESSION_BUS_ADDRESS=unix:path=$P/$bus
    script "$ask /org/freedesktop/systemd1 x.Y.StartUnit"; told 'refused to ask systemd'
    must script "$ask / org.freedesktop.DBus.GetId"
  done
  give_policy_to_root
  as_root "$ask /org/freedesktop/systemd1 x.Y.StartUnit"; told 'refused to ask systemd'
  echo 'import dbus; bus = dbus.SessionBus(); print("user", bus.get_unix_user(bus.get_unique_name()))' > who.py
  as_root "setpriv --reuid $UID --regid $UID --clear-groups /usr/bin/python3 $P/who.py"; told "user $UID"
}

t_a_bus_starts_only_the_systems_services() {
  a_lane; export XDG_DATA_DIRS=$W/system; mkdir -p "$XDG_DATA_DIRS/dbus-1/services" ~/.local/share/dbus-1/services
  printf '[D-BUS Service]\nName=x.System\nExec=/bin/sh -c "touch %s/started; exit 1"\n' "$P" > "$XDG_DATA_DIRS/dbus-1/services/x.service"
  DBUS_SESSION_BUS_ADDRESS=$(dbus-daemon --session --fork --print-address); export DBUS_SESSION_BUS_ADDRESS
  printf '[D-BUS Service]\nName=x.Own\nExec=/bin/sh -c "cd %s; sh publish; exit 1"\n' "$P" > service
  must script 'cp service ~/.local/share/dbus-1/services/any.service'
  script 'dbus-send --print-reply --dest=x.Own /x x.Y.Z'; told 'may not start `x.Own`'
  script 'dbus-send --print-reply --dest=org.freedesktop.DBus / org.freedesktop.DBus.StartServiceByName string:x.Own uint32:0'
  told 'may not start `x.Own`'; intact prod/a
  script 'dbus-send --print-reply --dest=x.System /x x.Y.Z'; must await started
  dbus-send --print-reply --dest=x.Own /x x.Y.Z; holds prod/a changed
}

t_other_sockets_work_as_without_the_fence() {
  a_lane; mkdir sub
  cat > server.py << 'END'
import socket, struct, threading
def serve(listener):
    for count in range(1, 100):
        peer = listener.accept()[0]
        ids = struct.unpack("3i", peer.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12))
        peer.sendall(b"%d %d" % (count, ids[0]))
for family, address in [(1, "plain"), (1, "\0abstract"), (1, "sub/bus"), (1, "sub/default"), (2, ("127.0.0.1", 7000))]:
    threading.Thread(target=serve, args=[socket.create_server(address, family=family)]).start()
datagrams, packets, full = socket.socket(1, socket.SOCK_DGRAM), socket.socket(1, socket.SOCK_SEQPACKET), socket.socket(1)
datagrams.bind("datagrams"); packets.bind("packets"); packets.listen(); full.bind("full"); full.listen(0)
socket.socket(1).bind("stale"); open("serving", "w")
END
  cat > client.py << 'END'
import errno, os, socket
def attempt(address, family=1, kind=socket.SOCK_STREAM):
    client = socket.socket(family, kind)
    return client, errno.errorcode.get(client.connect_ex(address))
for address in ["plain", "\0abstract", "sub/bus", "sub/default"]:
    # The server has had no connection but this one, and sees this very process.
    assert attempt(address)[0].recv(99) == b"1 %d" % os.getpid(), address
os.chdir("sub")
for address in ["../plain", "/proc/self/cwd/../plain", f"/proc/self/fd/{os.open('../plain', os.O_PATH)}"]:
    assert attempt(address)[0].recv(99).endswith(b" %d" % os.getpid()), address
os.chdir("..")
assert attempt(("127.0.0.1", 7000), 2)[0].recv(99).startswith(b"1 ")
waitless = socket.SOCK_STREAM | socket.SOCK_NONBLOCK
print([attempt(*case)[1] for case in [
    ["missing"], ["stale"], ["server.py"], ["server.py/x"], ["\0missing"], ["datagrams"], ["datagrams", 1, socket.SOCK_DGRAM],
    ["packets", 1, socket.SOCK_SEQPACKET], ["full", 1, waitless], ["full", 1, waitless], [("127.0.0.1", 7000), 2, waitless],
    [("127.0.0.1", 7001), 2], [("127.0.0.1", 2375), 2, socket.SOCK_DGRAM], [("127.0.0.1", 2375), 2],
]])
END
  serve() { rm -f serving plain sub/* datagrams packets full stale; python3 server.py & must await serving; }
  serve; local bare; bare=$(python3 client.py) || fail 'the client fails without the fence'; kill $!; wait $!
  serve; must agent 'python3 client.py'; [ "$SAID" = "$bare" ] || fail "without the fence it is $bare"
}
