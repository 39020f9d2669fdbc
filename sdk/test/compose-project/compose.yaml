name: shop
x-base: &base
  image: "shop/api:${TAG:-latest}"
  environment: &variables
    MODE: base
    SIZE: 1.10
services:
  api:
    <<: *base
    build:
      context: ./api
      dockerfile: ../api.Dockerfile
      target: test
      args: [VERSION=1, GREETING, NOT_SET]
      secrets: [npm, { source: deploy, target: key }]
    command: serve --name "the shop"
    entrypoint: [tini, --]
    env_file: [api/app.env, { path: local.env, required: false }]
    environment:
      <<: *variables
      MODE: api
      GREETING:
      DROPPED: x
      PRICE: $$5 at ${COMPOSE_PROJECT_NAME}
    ports: ["127.0.0.1:8080:3000", "53:53/udp"]
    volumes: [/app/node_modules, ./api:/app, "uploads:/uploads"]
    secrets: [token, { source: greeting, target: /etc/greeting, mode: 0440 }]
    depends_on:
      db: { condition: service_healthy }
      migrate: { condition: service_completed_successfully }
      debug: { condition: service_started, required: false }
    networks: { default: { aliases: [api.test] } }
    container_name: shop_api
  migrate:
    <<: *base
    command: [migrate]
    user: "1000"
    working_dir: /app
    ports: ["1:1"]
    links: ["db:database"]
  db:
    image: docker.io/library/postgres:17-alpine
    environment: [POSTGRES_USER=shop, POSTGRES_PASSWORD_FILE=/run/secrets/token]
    secrets: [token]
    healthcheck: { test: [CMD, pg_isready], interval: 1m, retries: 5 }
  cache:
    extends: { file: common/cache.yaml, service: redis }
    environment: { PASSWORD: "p w" }
  debug:
    image: postgres
    command: psql -U postgres
    profiles: [tools]
volumes: { uploads: }
secrets:
  token: { file: ./token.txt }
  deploy: { file: ./keys/deploy }
  npm: { environment: NPM_TOKEN }
  greeting: { environment: GREETING }
