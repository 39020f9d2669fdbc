#!/bin/sh -e
# Fills the current folder with what the cases build from.
umask 022
mkdir -p context served/repo/docs other/deep
echo token >secret.txt
echo other >other/deep/file && echo ignored >other/ignored && echo ignored >other/.dockerignore

cd context
mkdir -p src/lib src/empty 'app/[id]' packages/a/test packages/b private
for file in src/main.js src/main.test.js src/lib/util.js src/lib/util.test.js 'app/[id]/page.js' \
  packages/a/package.json packages/a/index.js packages/a/test/package.json packages/b/package.json \
  'with space.txt' café.txt mint.txt v1.txt v1.2.txt v1-2-3.txt .hidden debug.log keep.log run.sh private/key; do
  echo "$file" >"$file"
done
printf '*.log\n!keep.log\n' >.dockerignore
chmod 4755 run.sh && chmod 700 private && chmod 600 private/key && chown -R 7:8 private
ln -s src/main.js link && ln -s src linked-folder && ln -s /nowhere dangling && ln -s ../mint.txt src/up
tar -czf files.tar.gz --owner=3 --group=4 src private run.sh && tar -cJf files.tar.xz src

cd ../served
echo hello >file.txt && cp ../context/files.tar.gz .
cd repo
echo readme >README && echo page >docs/page && chmod +x docs/page
git init --quiet --initial-branch=main && git add .
git -c user.name=a -c user.email=a@a.test -c commit.gpgsign=false commit --quiet --message=first
git -c tag.gpgsign=false tag v1
