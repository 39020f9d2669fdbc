#!/bin/sh -e
# Stands in for runc, which BuildKit calls for each RUN. It gives the step the host's proxies,
# certificates and names. Since BuildKit doesn't know of them, they are in no image or cache key.

bundle='' last=''
for word; do
  [ "$last" != --bundle ] || bundle=$word
  last=$word
done

if [ -n "$bundle" ]; then
  # An image that lacks it gets it as from runc. crun would make it sticky.
  [ -e "$bundle/rootfs/dev" ] || [ -L "$bundle/rootfs/dev" ] || mkdir "$bundle/rootfs/dev"
  hosts=$(jq -r 'select(all(.linux.namespaces[]; .type != "network"))
    | first(.mounts[] | select(.destination == "/etc/hosts")).source' "$bundle/config.json")
  [ ! -f "$hosts" ] || [ ! -f /etc/hosts ] || cat /etc/hosts >>"$hosts"
  jq --slurpfile ours /run/variables.json '
    def name: split("=")[0];
    (.process.env | map(name)) as $own
    | .process.env += ($ours[0] | map(select(name | IN($own[]) | not)))
    | .mounts += [{ destination: "/dev/forkspec", source: "/dev/forkspec", type: "bind", options: ["rbind", "ro"] }]
    | (.linux.namespaces[] | select(.type == "network")).path = "/run/offline"
  ' "$bundle/config.json" >"$bundle/ours.json"
  mv "$bundle/ours.json" "$bundle/config.json"
fi

# Without a cgroup of its own, a step leaves none behind, and runs where none can be made. With one
# stream, its lines stay in order.
exec crun --cgroup-manager=disabled "$@" 2>&1
