FROM forkspec/debian
# dbconfig-no-thanks keeps Miniflux's package from setting up a database of its own.
RUN apt-get update \
 && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends \
      dbconfig-no-thanks miniflux \
 && rm -rf /var/lib/apt/lists/* /var/cache/apt/archives/*.deb
