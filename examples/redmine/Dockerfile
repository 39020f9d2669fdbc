# Both services run this image: migrating the database takes Redmine and Postgres together.
FROM forkspec/debian
# dbconfig-no-thanks keeps Redmine's package from setting up a database of its own.
RUN apt-get update \
 && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends \
      dbconfig-no-thanks redmine redmine-pgsql puma \
 && rm -rf /var/lib/apt/lists/* /var/cache/apt/archives/*.deb
RUN mkdir -p /usr/share/man/man1 /usr/share/man/man7 \
 && export DEBIAN_FRONTEND=noninteractive \
 && apt-get update \
 && apt-get install -y --no-install-recommends postgresql-common \
 && echo 'create_main_cluster = false' >> /etc/postgresql-common/createcluster.conf \
 && apt-get install -y --no-install-recommends postgresql-17 \
 && rm -rf /var/lib/apt/lists/* /var/cache/apt/archives/*.deb

ENV PATH=/usr/lib/postgresql/17/bin:/usr/sbin:/usr/bin:/sbin:/bin LANG=C.UTF-8 \
    PGDATA=/var/lib/postgresql/data PGHOST=/tmp RAILS_ENV=production REDMINE_INSTANCE=default
WORKDIR /usr/share/redmine

# The migrations, the default data and the compiled assets go into the image, so no boot pays for them.
RUN set -e; \
    printf 'production:\n  adapter: postgresql\n' > /etc/redmine/default/database.yml; \
    runuser -u postgres -- initdb --auth=trust --no-sync; \
    echo 'host all all all trust' >> "$PGDATA/pg_hba.conf"; \
    echo "unix_socket_directories = '/tmp'" >> "$PGDATA/postgresql.conf"; \
    runuser -u postgres -- pg_ctl start -o '-c listen_addresses= -c fsync=off'; \
    createdb -U postgres redmine; \
    export DATABASE_URL='postgresql:///redmine?user=postgres' SCHEMA=/dev/null; \
    runuser -u www-data -- bundle exec rake db:migrate; \
    runuser -u www-data -- bundle exec rails runner 'Redmine::DefaultData::Loader.load("en")'; \
    psql -U postgres redmine -v ON_ERROR_STOP=1 \
      -c "update users set must_change_passwd = false" \
      -c "insert into settings (name, value, updated_on) values ('rest_api_enabled', '1', now())" \
      -c "vacuum analyze"; \
    runuser -u postgres -- pg_ctl stop

USER postgres
CMD ["postgres"]
