name: mounts
services:
  volumes:
    build: .
    image: probe
    command: volumes path=/site path=/site/index.html path=/one.txt path=/srv path=/srv/kept path=/cache path=/new/empty
    volumes: ["./site:/site", "./token.txt:/one.txt", "filled:/srv", /cache, "empty:/new/empty"]
  of-a-user:
    image: probe
    command: of-a-user path=/site path=/home/app path=/fresh
    user: app
    volumes: ["./more:/site", "home:/home/app", "fresh:/fresh"]
  read-only-mounts:
    image: probe
    command: read-only-mounts path=/site path=/one.txt path=/shared path=/site/inner
    depends_on: [volumes]
    volumes:
      - ./site:/site:ro
      - /site/inner
      - { type: bind, source: ./token.txt, target: /one.txt, read_only: true }
      - filled:/shared:ro
  parts:
    image: probe
    command: parts path=/srv path=/part
    depends_on: [volumes]
    volumes:
      - { type: volume, source: bare, target: /srv, volume: { nocopy: true } }
      - { type: volume, source: filled, target: /part, volume: { subpath: folder } }
  volumes_from:
    image: probe
    command: volumes_from path=/site path=/srv path=/new/empty
    volumes_from: ["volumes:ro"]
  tmpfs:
    image: probe
    command: tmpfs path=/cache path=/srv path=/new path=/owned path=/long
    user: app
    tmpfs: ["/cache:mode=1777", /srv, /new, "/owned:uid=1000,gid=29,mode=750,size=4m,exec"]
    volumes: [{ type: tmpfs, target: /long, tmpfs: { size: 2m, mode: 0o1770 } }]
  read_only:
    image: probe
    command: read_only path=/run path=/cache
    read_only: true
    tmpfs: /run
    volumes: [/cache]
  secrets:
    image: probe
    command: secrets path=/run/secrets path=/run/secrets/token path=/run/secrets/renamed path=/etc/word
    user: app
    secrets: [token, { source: token, target: renamed }, { source: word, target: /etc/word, uid: "1000", gid: "29", mode: 0o440 }]
  configs:
    image: probe
    command: configs path=/page path=/etc/app/inline.conf
    configs: [page, { source: inline, target: /etc/app/inline.conf }]
volumes: { filled: {}, empty: {}, home: {}, fresh: {}, bare: {} }
secrets: { token: { file: token.txt }, word: { environment: GREETING } }
configs: { page: { file: site/index.html }, inline: { content: "say ${GREETING}\n" } }
