FROM forkspec/debian
RUN mkdir -p /usr/share/man/man1 /usr/share/man/man7 \
 && export DEBIAN_FRONTEND=noninteractive \
 && apt-get update \
 && apt-get install -y --no-install-recommends postgresql-common \
 && echo 'create_main_cluster = false' >> /etc/postgresql-common/createcluster.conf \
 && apt-get install -y --no-install-recommends postgresql-17 \
 && rm -rf /var/lib/apt/lists/* /var/cache/apt/archives/*.deb
ENV PATH=/usr/lib/postgresql/17/bin:$PATH PGDATA=/var/lib/postgresql/data
USER postgres
COPY schema.sql /
RUN initdb --no-sync && echo 'host all all all trust' >> "$PGDATA/pg_hba.conf" \
 && postgres --single postgres < /schema.sql
CMD ["postgres", "-h", "*", "-k", "/tmp"]
