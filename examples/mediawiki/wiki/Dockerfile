FROM forkspec/debian AS mediawiki
RUN export DEBIAN_FRONTEND=noninteractive \
 && apt-get update \
 && apt-get install -y --no-install-recommends nginx php-fpm php-mysql php-apcu mediawiki \
 && rm -rf /var/lib/apt/lists/* /var/cache/apt/archives/*.deb

FROM mediawiki AS php
COPY php-fpm.conf /etc/php/fpm.conf
COPY --chmod=755 install-wiki.sh /usr/local/bin/install-wiki
CMD ["php-fpm8.4", "--nodaemonize", "--fpm-config", "/etc/php/fpm.conf"]

# It serves the skins' images itself, so it has MediaWiki's files too.
FROM mediawiki AS web
COPY nginx.conf /etc/nginx/nginx.conf
EXPOSE 80
CMD ["nginx", "-g", "daemon off;"]
