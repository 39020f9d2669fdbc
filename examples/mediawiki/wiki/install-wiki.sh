#!/bin/sh
# Runs MediaWiki's installer, once.
set -eu

[ -f /etc/mediawiki/LocalSettings.php ] && exit
php /usr/share/mediawiki/maintenance/run.php install \
  --dbserver db --dbname "$MARIADB_DATABASE" --dbuser "$MARIADB_USER" --dbpassfile "$MARIADB_PASSWORD_FILE" \
  --server "$WIKI_SERVER" --scriptpath "" --skins Vector --confpath /etc/mediawiki \
  --pass "$WIKI_ADMIN_PASSWORD" "$WIKI_NAME" Admin
cat >>/etc/mediawiki/LocalSettings.php <<'END'
$wgDebugLogGroups['exception'] = 'php://stderr';
END
