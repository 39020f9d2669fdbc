FROM forkspec/debian
RUN apt-get update \
 && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends \
      python3-defusedxml python3-passlib python3-vobject \
 && rm -rf /var/lib/apt/lists/* /var/cache/apt/archives/*.deb
WORKDIR /srv
ENV RADICALE_CONFIG=/srv/config
CMD ["python3", "-m", "radicale"]
COPY . .
