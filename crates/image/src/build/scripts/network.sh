#!/bin/sh -e
# Makes a network for one step, and prints its namespace's path. It lasts as long as the process $2.
# With $1 as `own` it has a way out. $3 is the folder with the step's `hosts` and `resolv.conf`.

mode=$1 step=$2 files=$3
own=172.30.255.2 dns=172.30.255.3
# The daemon may change no network of the host's, so this one is in a user namespace. Its owner has
# every right over it, and so is nobody that a step runs as.
owner=64999

# SIOCSIFFLAGS brings the loopback up.
# shellcheck disable=SC2016
holder=$(setpriv --reuid=$owner --regid=$owner --clear-groups --inh-caps=+sys_admin --ambient-caps=+sys_admin \
  unshare --user --map-root-user --net perl -e '
    socket(S, 2, 2, 0); ioctl(S, 0x8914, $_ = pack("a16 s x22", "lo", 1)) or die $!;
    print $$; close STDOUT; close STDERR; sleep 1 while -e "/proc/$ARGV[0]"' "$step" </dev/null &)
network=/proc/${holder:?}/ns/net
echo "$network"
[ "$mode" = own ] || exit 0

set -- --config-net --ipv4-only --ns-ifname eth0 --address $own --netmask 29 --gateway "$HOST_GATEWAY" \
  --tcp-ports none --udp-ports none --tcp-ns none --udp-ns none --no-map-gw
if grep -qsFw "$HOST_GATEWAY" "$files/hosts"; then set -- "$@" --map-host-loopback "$HOST_GATEWAY"; fi
on_loopback='^nameserver[[:space:]]+(127\.[0-9.]+|::1).*'
if grep -qsE "$on_loopback" "$files/resolv.conf"; then
  server=$(sed -nE "s/$on_loopback/\1/p" "$files/resolv.conf" | grep -m 1 '^127' || echo 127.0.0.1)
  set -- "$@" --dns-forward $dns --dns-host "$server"
  sed -Ei "s/$on_loopback/nameserver $dns/" "$files/resolv.conf"
fi
if ! /run/pasta/pasta --quiet --runas $owner:$owner "$@" "$holder" </dev/null >"$files/pasta.log" 2>&1; then
  echo "forkspec can't give the step a network: $(cat "$files/pasta.log")" >&2
  echo "It needs the kernel's tun module. With hostNetwork, or Compose's network: host, it needs none." >&2
  exit 1
fi

# As in Docker, only the loopback has IPv6. Programs go by that when they look a name up.
nsenter --net="$network" unshare --mount sh -ec \
  'umount /proc/sys; cd /proc/sys/net; [ ! -d ipv6 ] || echo 1 >ipv6/conf/eth0/disable_ipv6'
# shellcheck disable=SC2086
[ -z "$LOOPBACK_SERVERS" ] || /run/relay "$network" "$step" $LOOPBACK_SERVERS
