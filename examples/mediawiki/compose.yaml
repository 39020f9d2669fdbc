name: wiki

x-database: &database
  MARIADB_DATABASE: wiki
  MARIADB_USER: wiki
  MARIADB_PASSWORD_FILE: /run/secrets/db_password

services:
  db:
    build: db
    image: wiki/mariadb
    restart: unless-stopped
    environment: *database
    secrets: [db_password]
    volumes:
      - database:/var/lib/mysql
    healthcheck:
      test: [CMD, mariadb-admin, ping, --silent]
      interval: 5s

  # Makes the tables and LocalSettings.php, unless they are there.
  install:
    build: { context: wiki, target: php }
    command: install-wiki
    environment:
      <<: *database
      WIKI_NAME: Handbook
      WIKI_SERVER: http://localhost:8080
      WIKI_ADMIN_PASSWORD: ${WIKI_ADMIN_PASSWORD:-only-for-development}
    secrets: [db_password]
    volumes:
      - settings:/etc/mediawiki
    depends_on:
      db: { condition: service_healthy }

  php:
    build: { context: wiki, target: php }
    restart: unless-stopped
    volumes:
      - settings:/etc/mediawiki:ro
      - socket:/run/php
    depends_on:
      install: { condition: service_completed_successfully }
    healthcheck:
      test: test -S /run/php/fpm.sock
      interval: 5s

  web:
    build: { context: wiki, target: web }
    restart: unless-stopped
    ports:
      - "8080:80"
    volumes:
      - socket:/run/php
    depends_on:
      php: { condition: service_healthy }

volumes:
  database:
  settings:
  socket:

secrets:
  db_password:
    file: db/password.txt
