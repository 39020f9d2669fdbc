# Stands in for Supabase's Postgres image: the same superuser, roles, settings file and way of
# starting, on Debian's Postgres. The first step is that of postgres(), so the two share a layer.
FROM forkspec/debian
RUN mkdir -p /usr/share/man/man1 /usr/share/man/man7 \
 && export DEBIAN_FRONTEND=noninteractive \
 && apt-get update \
 && apt-get install -y --no-install-recommends postgresql-common \
 && echo 'create_main_cluster = false' >> /etc/postgresql-common/createcluster.conf \
 && apt-get install -y --no-install-recommends postgresql-17 \
 && rm -rf /var/lib/apt/lists/* /var/cache/apt/archives/*.deb
COPY <<'END' /etc/postgresql/postgresql.conf
listen_addresses = '*'
hba_file = '/etc/postgresql/pg_hba.conf'
END
COPY <<'END' /etc/postgresql/pg_hba.conf
host all all 127.0.0.1/32 trust
host all all 0.0.0.0/0 scram-sha-256
END
COPY <<'END' /docker-entrypoint-initdb.d/roles.sql
create role postgres login createrole createdb bypassrls password :'password';
alter database postgres owner to postgres;
create role anon;
create role authenticated;
create role service_role bypassrls;
create user authenticator noinherit in role anon, authenticated, service_role;
create user supabase_auth_admin;
create user supabase_storage_admin;
create schema auth authorization supabase_auth_admin;
grant usage on schema auth to public;
create function auth.uid() returns uuid return current_setting('request.jwt.claim.sub', true)::uuid;
alter default privileges for role postgres in schema public grant all on tables to anon, authenticated, service_role;
END
COPY --chmod=755 <<'END' /usr/local/bin/docker-entrypoint.sh
#!/bin/bash -e
[ "$UID" = 0 ] && exec setpriv --reuid=postgres --regid=postgres --clear-groups "$0" "$@"
initdb --no-sync --auth=trust --username="$POSTGRES_USER" --pwfile=<(echo "$POSTGRES_PASSWORD")
pg_ctl start -o "-c listen_addresses=''"
psql -v ON_ERROR_STOP=1 -v password="$POSTGRES_PASSWORD" -h "$POSTGRES_HOST" -U "$POSTGRES_USER" \
  -f /docker-entrypoint-initdb.d/roles.sql
pg_ctl stop
exec "$@"
END
ENV PATH=/usr/lib/postgresql/17/bin:/usr/local/bin:/usr/bin:/bin LANG=C.UTF-8 \
    PGDATA=/var/lib/postgresql/data POSTGRES_USER=supabase_admin
ENTRYPOINT ["docker-entrypoint.sh"]
CMD ["postgres", "-D", "/etc/postgresql"]
