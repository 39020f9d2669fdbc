use crate::{forked, passes_forked};

const COMPOSE: &str = r#"
x-debian: &debian { image: forkspec/debian, command: [sleep, infinity] }
services:
  named:
    <<: *debian
    hostname: queue-a
    domainname: corp.test
    shm_size: 3m
    ulimits: { nofile: { soft: 500, hard: 600 }, core: 0 }
    sysctls: [net.core.somaxconn=1024, net.ipv4.tcp_keepalive_time=77, kernel.msgmax=4321]
    group_add: [mail, "4242"]
    oom_score_adj: 321
    cpuset: "0"
    cap_drop: [ALL]
    cap_add: [CHOWN, SYS_PTRACE]
    security_opt: ["no-new-privileges:true"]
    volumes: ["data:/data", "/etc/localtime:/etc/localtime:ro", "/no/such/folder/of/the/host:/outside"]
  sealed:
    build:
      dockerfile_inline: |
        FROM forkspec/debian
        RUN mkdir /cache /state /bare && touch /cache/stale /state/seed /bare/left-out && chmod 777 /state
        VOLUME /state
    command: [sleep, infinity]
    user: "4321"
    working_dir: /new/folder
    read_only: true
    tmpfs: [/scratch, "/cache:mode=1750,uid=4321,gid=7,size=1m,exec"]
    volumes:
      - ./conf:/conf:ro
      - bare:/bare:nocopy
      - { type: tmpfs, target: /long, tmpfs: { mode: 0o1777, size: 2m } }
      - { type: volume, source: data, target: /part, volume: { subpath: in/side } }
    configs: [{ source: motd, target: /scratch/motd, uid: "4321", gid: "9", mode: 0o440 }]
  borrower:
    <<: *debian
    volumes_from: ["sealed:ro"]
  reader:
    image: forkspec/debian
    stdin_open: true
    command: [cat]
  terminal:
    image: forkspec/debian
    tty: true
    command: [sh, -c, "test -t 0 -a -t 1 && echo $$TERM > /dev/tty; exec cat"]
  reaped:
    image: forkspec/debian
    tty: true
    init: true
    command: [sh, -c, "until test -s /tmp/go; do sleep 0.05; done; echo [$$(cat /tmp/go)] > /dev/tty; exec cat"]
volumes: { data: { external: true }, bare: }
configs: { motd: { content: hello } }
"#;

#[test]
fn each_setting_shows_inside_and_forks() {
    let before = r#"same(await sh("sealed", "echo kept | tee /cache/a /long/a /part/a /state/a /dev/shm/a"), "kept");"#;
    let checks = r#"
        same(await sh("named", "uname -n; cat /etc/hostname; echo $HOSTNAME; hostname -f; cat /proc/sys/kernel/domainname"),
          "queue-a\nqueue-a\nqueue-a\nqueue-a.corp.test\ncorp.test");
        same(await sh("named", "df -k --output=size /dev/shm | tail -1; ulimit -Sn; ulimit -Hn; ulimit -Hc; id -G; nproc"), "3072\n500\n600\n0\n0 8 4242\n1");
        same(await sh("named", "cat /proc/sys/net/ipv4/tcp_keepalive_time /proc/sys/kernel/msgmax /proc/1/oom_score_adj"), "77\n4321\n321");
        same(await sh("named", "grep -hE '^(CapEff|NoNewPrivs|Cpus_allowed_list)' /proc/1/status"),
          "CapEff:\t0000000000080001\nNoNewPrivs:\t1\nCpus_allowed_list:\t0");
        same(await sh("named", "cat /data/in/side/a; touch /outside/a"), "kept");

        same(await sh("sealed", "cat /cache/a /long/a /state/a /dev/shm/a /conf/a /scratch/motd; pwd"), "kept\nkept\nkept\nkept\nown\nhello/new/folder");
        same(await sh("sealed", "echo /cache/* /state/* /bare/*; stat -c '%a %u %g' /scratch /cache /long /scratch/motd"),
          "/cache/a /state/a /state/seed /bare/*\n1777 0 0\n1750 4321 7\n1777 0 0\n440 4321 9");
        same(await sh("sealed", "touch /tmp/a /conf/a 2>&1 | grep -c Read-only"), "2");
        same(await sh("sealed", "cp /bin/true /cache; cp /bin/true /scratch; /cache/true; echo $?; /scratch/true 2> /dev/null; echo $?"), "0\n126");
        same(await sh("sealed", "head -c 2M /dev/zero 2>&1 > /cache/big | grep -c 'No space'; df -k --output=size /dev/shm | tail -1 | xargs"), "1\n65536");
        same(await sh("borrower", "cat /state/a /conf/a; touch /state/b 2>&1 | grep -c Read-only"), "kept\nown\n1");
        await ctx.restartService("sealed");
        same(await sh("sealed", "echo /cache/* /scratch/* /state/a; touch /tmp/a 2>&1 | grep -c Read-only"), "/cache/* /scratch/motd /state/a\n1");

        same(await sh("reader", "cat /proc/1/comm; echo typed > /proc/1/fd/0"), "cat");
        await ctx.poll("its echo", async () => (await ctx.logs("reader")).unwrap() === "typed\n");
        await sh("reaped", "echo $TERM > /tmp/go");
        await ctx.poll("its terminal", async () => (await ctx.logs("reaped")).unwrap() === "[]\r\n");
        await ctx.restartService("terminal");
        await ctx.poll("both starts", async () => (await ctx.logs("terminal")).unwrap() === "xterm\r\nxterm\r\n");"#;
    let project = forked(COMPOSE, before, checks).file("conf/a", "own\n");
    let run = passes_forked(&project);
    assert!(!run.output().contains("no effect"), "{}", run.output());
}

#[test]
fn a_path_of_the_host_that_holds_anything_is_refused() {
    let outside = tempfile::tempdir().unwrap();
    std::fs::write(outside.path().join("a"), "").unwrap();
    let volume = outside.path().display();
    let compose =
        format!("services: {{ app: {{ image: forkspec/debian, volumes: ['{volume}:/a'] }} }}");
    let run = forked(&compose, "", "").test(&[]).exits(2);
    let said = format!("it mounts {volume}, which is outside the project");
    assert!(run.record["error"].to_string().contains(&said), "{}", run.output());
}
