name: process
services:
  plain: { build: ., image: probe, command: plain }
  command: { image: probe, command: "command 'two words' a\\ b \"\" $$HOME" }
  entrypoint: { image: probe, entrypoint: [/probe, entrypoint, first], command: [second] }
  no-command: { image: probe, entrypoint: /probe no-command }
  no-entrypoint: { image: probe, entrypoint: "", command: /probe no-entrypoint }
  environment:
    image: probe
    command: environment
    environment: [EMPTY=, GREETING, "SPACED=a  b=c", HOME=/elsewhere, "FALLBACK=${UNSET:-else}", FROM_IMAGE=replaced]
  env_file: { image: probe, command: env_file, env_file: [web.env, { path: missing.env, required: false }] }
  working_dir: { image: probe, command: working_dir path=/new/folder, working_dir: /new/folder, user: app }
  user: { image: probe, command: user, user: app }
  user-and-group: { image: probe, command: user-and-group, user: "app:audio" }
  user-by-number: { image: probe, command: user-by-number, user: "1000" }
  unknown-user: { image: probe, command: unknown-user, user: "4321" }
  group_add: { image: probe, command: group_add, user: "4321:4322", group_add: [audio, 777] }
  init: { image: probe, command: init, init: true }
  tty: { image: probe, command: tty, tty: true }
  tty-of-a-user: { image: probe, command: tty-of-a-user, tty: true, user: app, init: true }
  stdin_open: { image: probe, command: stdin_open, stdin_open: true }
  hostname: { image: probe, command: hostname, hostname: queue-a.shop.test }
  domainname: { image: probe, command: domainname, hostname: mail, domainname: shop.test }
  extends: { extends: { file: more/base.yaml, service: base }, command: extends, environment: { OWN: "1" } }
  profiles: { image: probe, command: profiles, profiles: [off] }
  platform: { image: probe, command: platform, platform: linux }
  pull_policy: { image: probe, command: pull_policy, pull_policy: never }
include: [more/included.yaml]
