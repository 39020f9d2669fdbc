name: networks
x-localhost: [28080, 28081, 28082, 28083, 28084, 28085, 80]
x-peer: &peer { image: probe, volumes: ["peers:/peers"] }
services:
  plain:
    <<: *peer
    build: .
    command: >-
      plain peers=/peers to=networks to=apart to=both to=front.test to=back.test to=named to=container_name
      to=scale to=replicas to=networks-scale-2 to=networks-ports-1 to=ports.networks_default to=expose:9000
      to=expose:9001 to=network_mode to=owner:81 to=none to=bridged to=nick to=PORTS to=twin
  apart: { <<: *peer, command: apart peers=/peers to=plain to=both to=front.test to=back.test, networks: [back] }
  both:
    <<: *peer
    command: both peers=/peers to=plain to=apart
    networks: { default: { aliases: [front.test, twin] }, back: { aliases: [back.test] } }
  networks:
    <<: *peer
    command: networks peers=/peers addresses to=10.77.0.9
    networks: { fixed: { ipv4_address: 10.77.0.5, mac_address: "02:11:22:33:44:05" } }
  mac_address:
    <<: *peer
    command: mac_address peers=/peers addresses resolve=networks
    mac_address: 02:11:22:33:44:09
    networks: { fixed: { ipv4_address: 10.77.0.9 } }
  container_name: { image: probe, command: container_name, container_name: named, networks: { default: { aliases: [twin] } } }
  links: { image: probe, command: links to=nick to=plain, links: ["plain:nick"] }
  external_links: { image: probe, command: external_links to=outer, external_links: ["named:outer"], depends_on: [container_name] }
  scale: { image: probe, command: scale, scale: 2 }
  replicas: { image: probe, command: replicas, deploy: { mode: replicated, replicas: 3 } }
  no-replicas: { image: probe, command: no-replicas, deploy: { replicas: 0 } }
  ports:
    image: probe
    command: ports listen=80 listen=81 listen=82 listen=83 to=localhost:28080 to=ports:28080
    ports: ["28080:80", "127.0.0.1:28081-28082:81-82", { target: 83, published: "28083" }, "28084:80/udp"]
  expose: { image: probe, command: expose listen=9000 listen=9001, expose: [9000] }
  extra_hosts:
    image: probe
    command: extra_hosts resolve=api.test resolve=two.test resolve=plain to=host.docker.internal:28080
    extra_hosts: ["api.test=192.0.2.7", "two.test:192.0.2.8", "two.test:192.0.2.9", "plain:127.0.0.2", "host.docker.internal:host-gateway"]
  dns: { image: probe, command: dns to=plain, dns: 127.0.0.53 }
  dns_search: { image: probe, command: dns_search to=front, dns_search: [test] }
  dns_opt: { image: probe, command: dns_opt to=plain, dns_opt: ["attempts:1"] }
  owner: { image: probe, command: owner to=localhost:81, hostname: lender, ports: ["28085:81"] }
  network_mode: { image: probe, command: network_mode listen=81 to=localhost to=plain, network_mode: "service:owner" }
  none: { image: probe, command: none to=plain to=localhost, network_mode: none }
  bridged: { image: probe, command: bridged to=plain, network_mode: bridge }
networks:
  back: { internal: true }
  fixed: { ipam: { config: [{ subnet: 10.77.0.0/24 }] } }
volumes: { peers: {} }
