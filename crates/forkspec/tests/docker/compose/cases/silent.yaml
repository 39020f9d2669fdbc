# Keys that can't change a verdict. Under Docker too, the probe sees nothing of them.
name: silent
services:
  plain: { build: ., image: probe, command: plain }
  described:
    image: probe
    command: described
    annotations: { owner: shop }
    attach: false
    develop: { watch: [{ action: sync, path: ./site, target: /site }] }
    labels: [tier=web]
    label_file: more/more.env
    logging: { driver: json-file, options: { max-size: 1m } }
    pull_refresh_after: 12h
    isolation: default
    deploy:
      labels: [tier=web]
      endpoint_mode: vip
      placement: { constraints: [node.role == manager] }
      rollback_config: { parallelism: 1 }
      update_config: { order: start-first }
  tuned:
    image: probe
    command: tuned
    cgroup_parent: /shop
    cpu_count: 1
    cpu_percent: 50
    cpu_shares: 512
    mem_reservation: 64m
    mem_swappiness: 10
    memswap_limit: -1
    device_cgroup_rules: ["c 1:3 rw"]
