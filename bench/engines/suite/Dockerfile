# Both services run this image, so the first run has one build to wait for instead of two.
FROM forkspec/debian
# dbconfig-no-thanks keeps Miniflux's package from setting up a database of its own.
RUN apt-get update \
 && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends \
      dbconfig-no-thanks miniflux busybox \
 && rm -rf /var/lib/apt/lists/* /var/cache/apt/archives/*.deb
