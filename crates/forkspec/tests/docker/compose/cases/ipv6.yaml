name: ipv6
x-localhost: [28086]
services:
  plain:
    image: probe
    build: .
    command: plain ipv6 to6=both to6=fixed to6=old to6=nick to6=twin to6=without to6=plain to=without to6=fd00:77::5
  both:
    image: probe
    command: both ipv6 to6=plain to6=old to6=fixed to=old to6=fd00:77::5 resolve6=fixed
    networks: { default: { aliases: [nick] }, old: {}, fixed: {} }
    ports: ["28086:80"]
  twin: { image: probe, command: twin ipv6, scale: 2 }
  fixed:
    image: probe
    command: fixed ipv6 to6=both to6=plain resolve6=fixed resolve6=both
    networks: { fixed: { ipv6_address: "fd00:77:0::5" } }
  old: { image: probe, command: old to6=both to=both, networks: [old] }
  without: { image: probe, command: without to6=plain to=plain, sysctls: { net.ipv6.conf.all.disable_ipv6: 1 } }
networks:
  default: { enable_ipv6: true }
  fixed: { enable_ipv6: true, ipam: { config: [{ subnet: "fd00:77::/64", ip_range: "fd00:77::100/120", gateway: "fd00:77::1" }] } }
  old: { ipam: { config: [{ subnet: "fd00:78::/64" }] } }
