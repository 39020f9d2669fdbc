# The keys that most projects use, many to a service.
name: common
x-localhost: [18080, 18081, 80]
services:
  plain:
    build: .
    image: probe
    command: plain to=web to=shop.test to=queue-a to=common-web-1 to=db to=sidecar to=web:81 to=web:82 to=localhost
  web:
    image: probe
    command: web path=/site path=/data path=/cache path=/run/secrets/token found=/data to=db to=api.test to=localhost:81
    user: app
    group_add: [audio]
    working_dir: /srv
    env_file: web.env
    environment: { SIZE: 1.10, GREETING: "${GREETING} and $$more" }
    ports: ["18080:80"]
    networks: { default: { aliases: [shop.test] }, back: {} }
    extra_hosts: ["api.test:127.0.0.1"]
    volumes: ["./site:/site:ro", "data:/data"]
    tmpfs: ["/cache:mode=1777,size=8m"]
    secrets: [token]
    healthcheck: { test: test -e /data/seeded, interval: 0.2s }
    depends_on: { seed: { condition: service_completed_successfully } }
  sidecar:
    image: probe
    command: sidecar listen=81 to=localhost to=db
    network_mode: service:web
  db:
    image: probe
    command: db to=web to=plain sysctl=net.core.somaxconn
    networks: [back]
    init: true
    read_only: true
    mem_limit: 200m
    shm_size: 32m
    ulimits: { nofile: { soft: 1000, hard: 2000 } }
    cap_drop: [ALL]
    cap_add: [CHOWN]
    sysctls: { net.core.somaxconn: 512 }
  watcher:
    image: probe
    command: watcher
    hostname: queue-a
    tty: true
    stdin_open: true
  seed:
    image: forkspec/debian
    command: sh -c 'touch /data/seeded && chown 1000 /data'
    volumes: ["data:/data"]
networks: { back: {} }
volumes: { data: {} }
secrets: { token: { file: token.txt } }
