FROM forkspec/debian
RUN export DEBIAN_FRONTEND=noninteractive \
 && apt-get update \
 && apt-get install -y --no-install-recommends mariadb-server \
 && rm -rf /var/lib/apt/lists/* /var/cache/apt/archives/*.deb /var/lib/mysql /var/lib/mariadb \
 && install -d -o mysql -g mysql /var/lib/mysql /run/mysqld
COPY server.cnf /etc/mysql/mariadb.conf.d/90-wiki.cnf
COPY --chmod=755 entrypoint.sh /usr/local/bin/
USER mysql
EXPOSE 3306
ENTRYPOINT ["entrypoint.sh"]
CMD ["mariadbd"]
