#= add
FROM base AS history
ARG SERVER
ADD --keep-git-dir=true $SERVER/repo.git#main /repo
RUN ls -A /repo > /listed
FROM base
ARG SERVER
ADD files.tar.gz /gzip/
ADD --chown=ada files.tar.xz /xz/
ADD --unpack=false files.tar.gz /packed/
ADD --link --chmod=600 --exclude=lib src /local
ADD $SERVER/file.txt /fetched/
ADD --checksum=sha256:5891b5b522d5df086d0ff0b110fbd9d21bb4fc7163af34d08286a2e846f6be03 $SERVER/file.txt /checked
ADD --unpack=true $SERVER/files.tar.gz /unpacked/
ADD $SERVER/repo.git /git
ADD --chown=3:4 $SERVER/repo.git#v1:docs /docs
COPY --from=history /listed /

#= add-with-a-wrong-checksum
#: slow
#: fails digest mismatch
FROM base
ARG SERVER
ADD --checksum=sha256:0000000000000000000000000000000000000000000000000000000000000000 $SERVER/file.txt /

#= add-of-a-missing-url
#: slow
#: fails 404
FROM base
ARG SERVER
ADD $SERVER/missing /

#= add-over-ssh
#: refused over SSH
FROM base
ADD git@127.0.0.1:repo.git /

