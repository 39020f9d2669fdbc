#= run-mounts
#: secret id=token,src=../secret.txt
FROM base AS seed
COPY src /seed
FROM base
RUN --mount=type=bind,target=/m ls -A /m > /whole
RUN --mount=type=bind,source=src,dst=/m,rw=true touch /m/new && ls /m > /rw
RUN --mount=type=bind,from=seed,src=/seed/lib,destination=/m,readwrite rm /m/util.js && ls /m > /from
RUN --mount=type=cache,id=owned,target=/c,mode=0750,uid=5,gid=6,sharing=locked stat -c '%a %u %g' /c > /cache
RUN --mount=type=cache,from=seed,source=/seed,target=/c,sharing=private,readonly ls /c > /seeded; ! touch /c/x
RUN --mount=type=cache,target=/c,sharing=shared,ro ! touch /c/x
RUN --mount=type=tmpfs,target=/t,size=1m stat -fc '%T %b' /t > /tmpfs
RUN --mount=type=secret,id=token,target=/s/token,required,mode=0440,uid=1,gid=2 stat -c '%a %u %g %s' /s/token > /secret
RUN --mount=type=secret,id=token,env=TOKEN --mount=type=secret,id=none,env=NONE --mount=type=secret,id=absent echo "${#TOKEN} ${NONE-unset}" > /secret-env
RUN --mount=type=ssh,id=default,target=/agent,mode=0600,uid=0,gid=0 test ! -e /agent

#= run-surroundings
#: add-host db.test=192.0.2.7
#: shm-size 134217728
#: ulimit nofile=1000:2000
FROM base
RUN --network=none ls /sys/class/net | grep -x 'lo\|eth0' > /none; cat /sys/class/net/lo/flags >> /none
RUN --network=default grep db.test /etc/hosts > /hosts
RUN --network=host ["bash", "-c", "echo $$ $HOSTNAME $HOME $(umask) $(ulimit -Sn) $(ulimit -Hn) > /process"]
RUN grep -E 'CapEff|Seccomp:' /proc/self/status > /rights; stat -fc %b /dev/shm > /shm
RUN mkdir -p /a/b /gone/x && touch /a/b/c /a/d && ln /a/d /a/e && chmod 2775 /a && chown 4:5 /a/d
RUN rm -r /gone /a/b /bin/mkfifo && mkdir /a/b && mv /a /moved
USER ada
WORKDIR /home/ada/made
RUN id > /tmp/id; echo $HOME >> /tmp/id; touch mine; echo > /dev/stderr
USER 7:staff
SHELL ["/bin/bash", "-euc"]
RUN echo $BASH $- $(id) > /tmp/shell

#= run-networks
FROM base
ARG SERVER
SHELL ["/bin/bash", "-c"]
ARG ASK="/dev/tcp/127.0.0.1/${SERVER##*:}"
RUN if true <$ASK; then echo reached; fi > /own; ls /sys/class/net >> /own; grep -c eth0 /proc/net/if_inet6 >> /own; true
RUN --network=host true <$ASK

#= run-on-the-hosts-network
#: slow
#: network host
FROM base
ARG SERVER
RUN ["bash", "-c", "true </dev/tcp/127.0.0.1/${SERVER##*:}"]
RUN --network=none ls /sys/class/net > /links

#= run-on-the-hosts-network-by-a-trigger
#: refused ONBUILD RUN --network=host
FROM base AS first
ONBUILD RUN --network=host true
FROM first

#= run-offline
#: slow
#: network none
FROM base
RUN ls /sys/class/net | grep -x 'lo\|eth0' > /links

#= run-in-the-sandbox
#: slow
FROM base
RUN --security=sandbox touch /made
#: docker gets
FROM base
RUN touch /made

#= heredocs
FROM base
ARG A=1
COPY <<EOF /expanded
"it's" $A \$A ${A:+set}

# no comment
FROM nowhere
EOF
COPY --chmod=755 <<-EOF <<'raw' /two/
	tabs $A
	EOF
$A
raw
RUN <<EOF
echo "$A" > /plain
false
echo goes on >> /plain
EOF
RUN <<EOF
#!/bin/bash -e
echo $- > /script
EOF
RUN cat <<A > /both && cat << "B" >> /both
$A
A
COPY missing $A
B

#= run-that-fails
#: slow
#: fails exit status 3
FROM base
RUN exit 3

#= run-without-its-secret
#: slow
#: fails the secret "token" is not given
FROM base
RUN --mount=type=secret,id=token,required=true true

#= run-insecure
#: refused RUN --security=insecure
FROM base
RUN --security=insecure true

#= run-with-a-device
#: refused RUN --device
FROM base
RUN --device=vendor.test/gpu true

#= run-with-an-agent
#: refused type=ssh
FROM base
RUN --mount=type=ssh,required true

