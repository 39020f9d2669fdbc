#= copy-sources
FROM base
COPY src /folder
COPY src/ mint.txt /several/
COPY ["with space.txt", "café.txt", "/json/"]
COPY v?.txt *.log nothing* mint.tx[t] yarn.loc[k] /wild/
COPY src/empty/none* packages/*/none /nothing/
COPY app/[[]id] /bracket
COPY link linked-folder /links/
COPY linked-folder/lib/util.js ../mint.txt /through/
WORKDIR /work
COPY . all
COPY mint.txt renamed

#= copy-only-wildcards-that-match-nothing
#: slow
FROM base
COPY nothing* /a/
COPY --from=base /none* /c/

#= copy-of-nothing-in-a-folder-that-is-not-sent
#: slow
#: fails lstat /src/lib
FROM base
COPY src/lib/none* /b/

#= copy-flags
FROM base AS first
COPY --chown=ada:staff private run.sh /owned/deep/
RUN ln /owned/deep/key /owned/twin && ln -s deep /owned/link && mkfifo /owned/pipe
FROM base
ARG MODE=640 OWNER=ada
COPY --from=first /owned /kept
COPY --from=0 --chown=5 /owned/de* /numbered/
COPY --chmod=+x mint.txt /plus-x
COPY --chmod=u=rwX,go=rX private /symbolic
COPY --chmod=$MODE --chown=$OWNER src /octal/made
COPY --link --chown=1:2 src /linked/src
COPY --exclude=*.test.js src/ /top-only/
COPY --exclude=**/*.test.js --exclude=empty src/ /no-tests/

#= copy-parents
FROM base AS first
COPY packages /from/packages
FROM base AS unused
COPY --parents src /
FROM base
WORKDIR /w
COPY --parents packages/*/package.json "mint.txt" ./
COPY --parents --chown=ada packages/./a/test /pivot/
COPY --parents --exclude=**/test packages/**/*.json /deep/
COPY --parents --from=first /from/./packages/b /staged/
COPY --parents=false src/main.js /plain/
COPY --parents ["with space.txt", "private/key", "/modes/"]
RUN true
#: docker gets
FROM base
WORKDIR /w
COPY packages/a/package.json packages/a/
COPY packages/b/package.json packages/b/
COPY mint.txt ./
COPY --chown=ada packages/a/test /pivot/a/test
COPY packages/a/package.json /deep/packages/a/
COPY packages/b/package.json /deep/packages/b/
COPY packages/b /staged/packages/b
COPY src/main.js /plain/
COPY ["with space.txt", "/modes/"]
COPY private/key /modes/private/
RUN chmod 700 /modes/private

#= copy-parents-of-what-is-missing
#: fails "/from/packages/c" is not in that stage
FROM base AS first
COPY packages /from/packages
FROM base
COPY --parents --from=first /from/none* /from/packages/a/package.json /from/./packages/c /staged/
#: docker gets
FROM base AS first
FROM base
COPY --from=first /from/packages/c /staged/

#= copy-named-contexts
#: build-context other=../other
#: build-context replaced=../other/deep
#: build-context debian:12=docker-image://forkspec/debian
FROM unreachable.invalid/image AS replaced
FROM base
COPY --from=other . /other
COPY --from=replaced / /replaced
COPY --from=debian:12 /etc/debian_version /
RUN --mount=type=bind,from=other,source=deep,target=/m cat /m/file > /mounted

#= copy-of-what-is-ignored
#: fails "debug.log" is not in the build context
FROM base
COPY debug.log /

#= copy-from-a-variable
#: slow
#: fails has a variable
FROM base
ARG STAGE=base
COPY --from=$STAGE /etc /copy

#= copy-with-an-unknown-flag
#: slow
#: fails unknown flag: --owner
FROM base
COPY --owner=ada src /

#= copy-for-an-unknown-user
#: slow
FROM base
COPY --chown=nobody src /src

