services:
  api:
    command: serve --test
    environment: { MODE: test, DROPPED: !reset null }
    ports: ["9229-9230"]
    volumes: ["./common:/uploads"]
    depends_on: [cache]
  migrate:
    ports: !reset []
    environment: !override [ONLY=1]
  db:
    healthcheck: { test: pg_isready -U shop }
