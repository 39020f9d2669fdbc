name: lifecycle
x-stop: [stop_signal, pre_stop, stop_grace_period, usual-stop, through-init]
x-notes: &notes { image: probe, volumes: ["notes:/notes", "stops:/stops"] }
services:
  witness:
    <<: *notes
    build: .
    command: witness path=/stops path=/notes/hook path=/notes/tries
    depends_on: { post_start: { condition: service_healthy } }
  job: { image: forkspec/debian, command: sh -c 'sleep 0.5; touch /order/job', volumes: ["order:/order"] }
  unawaited: { image: forkspec/debian, command: "true" }
  healthcheck:
    image: probe
    entrypoint: [sh, -c, "sleep 1; touch /order/healthy; exec /probe healthcheck"]
    volumes: ["order:/order"]
    healthcheck: { test: [CMD, test, -e, /order/healthy], interval: 0.2s, retries: 100 }
  depends_on:
    image: probe
    command: depends_on found=/order
    volumes: ["order:/order"]
    depends_on:
      job: { condition: service_completed_successfully }
      healthcheck: { condition: service_healthy }
      unawaited: { condition: service_started }
  restart:
    <<: *notes
    entrypoint: [sh, -c, "echo try >>/notes/tries; [ $$(wc -l </notes/tries) = 3 ] && exec /probe restart"]
    restart: on-failure
    healthcheck: { test: "[ $$(wc -l </notes/tries) = 3 ]", interval: 0.2s, retries: 100 }
  restart_policy:
    image: probe
    entrypoint: [sh, -c, "[ -e /tried ] && touch /again && exec /probe restart_policy; touch /tried; exit 1"]
    deploy: { restart_policy: { condition: on-failure, max_attempts: 3 } }
    healthcheck: { test: test -e /again, interval: 0.2s, retries: 100 }
  post_start:
    <<: *notes
    command: post_start
    user: app
    post_start:
      - { command: [sh, -c, "echo $$(id -un) $$PWD $$WORD >/notes/hook"], user: root, working_dir: /srv, environment: [WORD=own] }
    healthcheck: { test: test -s /notes/hook, interval: 0.2s, retries: 100 }
  usual-stop: { <<: *notes, command: usual-stop signals=/stops }
  through-init: { <<: *notes, command: through-init signals=/stops, init: true }
  stop_signal: { <<: *notes, command: stop_signal signals=/stops, stop_signal: SIGUSR1 }
  pre_stop: { <<: *notes, command: pre_stop signals=/stops, pre_stop: [{ command: touch /stops/hook }] }
  stop_grace_period:
    <<: *notes
    entrypoint: [sh, -c, "trap 'sleep 5; touch /stops/too-late; exit' TERM; /probe stop_grace_period & wait"]
    stop_grace_period: 1s
volumes: { notes: {}, stops: {}, order: {} }
