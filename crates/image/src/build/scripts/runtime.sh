#!/bin/sh -e
# Stands in for runc, which BuildKit calls for each RUN. It gives the step its network, and the
# host's proxies, certificates and names. Since BuildKit doesn't know of those, they are in no image
# or cache key.

bundle='' last=''
for word; do
  [ "$last" != --bundle ] || bundle=$word
  last=$word
done

if [ -n "$bundle" ]; then
  # An image that lacks it gets it as from runc. crun would make it sticky.
  [ -e "$bundle/rootfs/dev" ] || [ -L "$bundle/rootfs/dev" ] || mkdir "$bundle/rootfs/dev"
  # BuildKit's own files of names, which steps share.
  names='def is_names: (.destination | IN("/etc/hosts", "/etc/resolv.conf"))
    and (.source | startswith("/var/lib/docker/buildkit/executor/"));'
  # To BuildKit, each step is on no network or on the host's. A mark tells those that mean the latter.
  jq -r "$names"'
    if any(.linux.namespaces[]; .type == "network") then "none"
    elif any(.linux.cgroupsPath, .mounts[].destination; . // "" | startswith(env.HOST_MARK)) then "host"
    else "own" end, (.mounts[] | select(is_names) | "\(.destination[5:]) \(.source)")
  ' "$bundle/config.json" >"$bundle/facts"
  {
    read -r mode
    while read -r name source; do cp "$source" "$bundle/$name"; done
  } <"$bundle/facts"

  [ "$mode" = none ] || [ ! -f /etc/hosts ] || cat /etc/hosts >>"$bundle/hosts"
  if [ "$mode" = host ]; then
    network=''
    [ ! -f "$bundle/hosts" ] || sed -i "s/^$HOST_GATEWAY\b/127.0.0.1/" "$bundle/hosts"
  else
    network=$(/run/network "$mode" $$ "$bundle")
  fi
  jq --slurpfile ours /run/variables.json --arg bundle "$bundle" --arg network "$network" "$names"'
    def name: split("=")[0];
    (.process.env | map(name)) as $own
    | .process.env += ($ours[0] | map(select(name | IN($own[]) | not)))
    | .mounts |= map(select(.destination != env.HOST_MARK) | if is_names then .source = $bundle + .destination[4:] end)
    | .mounts += [{ destination: "/dev/forkspec", source: "/dev/forkspec", type: "bind", options: ["rbind", "ro"] }]
    | .linux.namespaces |= map(select(.type != "network")) + [{ type: "network", path: $network | select(. != "") }]
  ' "$bundle/config.json" >"$bundle/ours.json"
  mv "$bundle/ours.json" "$bundle/config.json"
fi

# Without a cgroup of its own, a step leaves none behind, and runs where none can be made. With one
# stream, its lines stay in order.
exec crun --cgroup-manager=disabled "$@" 2>&1
