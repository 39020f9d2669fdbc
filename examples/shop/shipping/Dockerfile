FROM forkspec/debian
RUN apt-get update \
 && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends gunicorn python3-flask \
 && rm -rf /var/lib/apt/lists/* /var/cache/apt/archives/*.deb
WORKDIR /srv/shipping
ENV HOME_COUNTRY=NL
CMD ["gunicorn", "--bind", "0.0.0.0:8000", "--workers", "3", "--preload", "app:app"]
COPY . .
