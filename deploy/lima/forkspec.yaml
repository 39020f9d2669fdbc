# A Linux machine for forkspec on a Mac. See docs/install.md.
#
#   limactl start deploy/lima/forkspec.yaml
#   limactl shell forkspec
minimumLimaVersion: 2.0.0

# For the Mac's own processor.
base: template:_images/debian-13

cpus: 4
memory: 8GiB
disk: 60GiB

# A run writes .forkspec/ and its reports into the project. The cache stays on the machine's own
# disk, since a shared folder can't hold it.
mounts:
  - location: "~"
    writable: true

containerd:
  system: false
  user: false

# Both run at every start.
provision:
  - mode: system
    script: |
      #!/bin/sh
      set -eu
      printf '%s\n' btrfs loop >/etc/modules-load.d/forkspec.conf
      modprobe --all btrfs loop
      command -v rustup >/dev/null && command -v npm >/dev/null && exit
      apt-get update
      DEBIAN_FRONTEND=noninteractive apt-get install --yes --no-install-recommends \
        build-essential ca-certificates git npm rustup
  - mode: user
    script: |
      #!/bin/sh
      set -eu
      cargo --version >/dev/null 2>&1 && exit
      rustup set profile minimal
      rustup default stable

message: |
  In `limactl shell {{.Name}}`, go to forkspec's source and install it:

    cargo install --locked --path crates/forkspec --root ~/.local --target-dir ~/forkspec-build
