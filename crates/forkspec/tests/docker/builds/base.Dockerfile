FROM forkspec/debian AS debian
RUN mkdir -p /small/etc && mkdir -m 1777 /small/tmp && cd /bin \
 && tools=$(for tool in sh bash cat chmod chown cp env grep id ln ls mkdir mkfifo mv rm stat touch; do echo /bin/$tool; done) \
 && cp --parents -L $tools $(ldd $tools | grep -o '/[^ ]*\.so[^ ]*' | sort -u) /small \
 && printf 'root:x:0:0::/root:/bin/sh\nada:x:1001:1002::/home/ada:/bin/sh\n' > /small/etc/passwd \
 && printf 'root:x:0:\nada:x:1002:\nstaff:x:50:ada\n' > /small/etc/group
FROM scratch
COPY --from=debian /small /
