#!/bin/sh -e
# Runs dockerd with these arguments, until the lock on /run/daemon/alive is free. It has an
# enclosure and a cgroup namespace of its own, but the host's network, which it must not change.

mount -t cgroup2 -o ro none /sys/fs/cgroup
mount --bind -o ro /proc/sys /proc/sys
mkdir -p /run/etc /etc/docker
mount --bind /run/etc /etc/docker
# Git, for an ADD, gets none of our variables.
mount --bind "$SSL_CERT_FILE" /etc/ssl/certs/ca-certificates.crt

# These hold a step's variables and its output, in which there may be secrets.
buildkit=/var/lib/docker/buildkit
mkdir -p $buildkit/executor $buildkit/content
mount -t tmpfs none $buildkit/executor
mount -t tmpfs none $buildkit/content
ln -sf /run/history.db $buildkit/history.db

# For the steps' networks.
mkdir /dev/net
mknod -m 666 /dev/net/tun c 10 200

echo '{ "builder": { "gc": { "enabled": false } } }' >/etc/docker/daemon.json
{
  flock /run/daemon/alive true
  # Its copies of contexts are of no use again: each build's has a name of its own.
  timeout 20 docker-buildx prune --force --all --filter type=source.local || true
  # It must survive being killed anyway, and takes a second to end by itself.
  kill -KILL $$
} &

# Even with these flags it would remove the bridge of the host's own Docker, if it had NET_ADMIN.
exec setpriv --bounding-set=-net_admin,-sys_module --inh-caps=-all dockerd --host="$DOCKER_HOST" --group=0 \
  --bridge=none --iptables=false --ip6tables=false --ip-forward=false --ip-masq=false \
  --userland-proxy=false "$@"
