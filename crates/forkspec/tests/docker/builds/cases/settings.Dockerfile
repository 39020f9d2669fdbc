#= settings
# syntax=docker/dockerfile:1
# check=skip=all
FROM base AS parent
ARG PORT=8080 FOLDER=data
MAINTAINER ada@a.test
LABEL a=1 "b c"="$PORT"
EXPOSE 80 $PORT/tcp 53/udp 7000-7002
VOLUME ["/one"]
VOLUME /$FOLDER
RUN mkdir /data && touch /data/kept
STOPSIGNAL SIGQUIT
HEALTHCHECK --interval=5s --timeout=2s --start-period=1m --start-interval=1s --retries=7 CMD test -e /ready
CMD ["cleared"]
FROM parent
WORKDIR /srv
WORKDIR $FOLDER/../app
SHELL ["/bin/bash", "-c"]
ENTRYPOINT exec serve $PORT

#= from-scratch
#: slow
FROM scratch
COPY mint.txt /
HEALTHCHECK NONE
ENTRYPOINT ["/serve", "$A"]
CMD run $A

#= whole-debian
#: slow
FROM forkspec/debian
RUN useradd --no-log-init --create-home app && rm -r /usr/share/doc /etc/shadow* /var/cache/debconf

#= escape-and-windows-line-ends
#: crlf
# escape=`
from base
copy mint.txt `
# a comment

  v1.txt /continued/
ENV A=back\slash B="a `" b"
COPY <<EOF /line-ends
one
EOF
RUN echo $A $B > /seen
RUN cat <<EOF > /written
two
EOF
RUN <<EOF
echo three > /named
EOF

#= continued-lines
#: slow
FROM base
RUN echo a \   
  b > /spaces
RUN echo > /two ends in \\
COPY mint.txt /
# escape=`
COPY v1.txt \
  /

#= failed-check
#: slow
#: fails lint violation
# check=error=true
FROM base as lower

#= later-stage
#: slow
#: fails defined before
FROM base AS first
COPY --from=second /etc /copy
FROM base AS second
FROM first

#= other-frontend
#: refused # syntax=
# syntax=unreachable.invalid/frontend
FROM base

#= other-platform
#: refused FROM --platform=linux/s390x
FROM --platform=linux/s390x base
