#!/bin/sh
# On the first start, makes the database and its user, from the variables of MariaDB's own image.
set -eu

if [ ! -d /var/lib/mysql/mysql ]; then
  mariadb-install-db --skip-test-db >/dev/null
  mariadbd --bootstrap <<END
FLUSH PRIVILEGES;
CREATE DATABASE \`$MARIADB_DATABASE\`;
GRANT ALL ON \`$MARIADB_DATABASE\`.* TO '$MARIADB_USER' IDENTIFIED BY '$(cat "$MARIADB_PASSWORD_FILE")';
END
fi
exec "$@"
