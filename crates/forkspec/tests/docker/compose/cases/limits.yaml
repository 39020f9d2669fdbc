name: limits
services:
  plain: { build: ., image: probe, command: plain }
  mem_limit: { image: probe, command: mem_limit, mem_limit: 0.25g }
  pids_limit: { image: probe, command: pids_limit, pids_limit: 100 }
  cpus: { image: probe, command: cpus, cpus: 0.5 }
  cpu_quota: { image: probe, command: cpu_quota, cpu_quota: 75000 }
  cpu_period: { image: probe, command: cpu_period, cpu_quota: 25000, cpu_period: 50000 }
  cpuset: { image: probe, command: cpuset, cpuset: "0" }
  resources:
    image: probe
    command: resources
    deploy: { resources: { limits: { memory: 128M, cpus: "0.75", pids: 64 }, reservations: { memory: 32M } } }
  shm_size: { image: probe, command: shm_size, shm_size: 1gb }
  ulimits:
    image: probe
    command: ulimits
    user: app
    ulimits: { nproc: 5000, core: 0, nofile: { soft: 512, hard: 1024 }, stack: { soft: 4194304, hard: -1 } }
  oom_score_adj: { image: probe, command: oom_score_adj, oom_score_adj: 300 }
  cap_add: { image: probe, command: cap_add, cap_add: [DAC_READ_SEARCH, cap_sys_ptrace] }
  cap_drop: { image: probe, command: cap_drop path=/home/app, cap_drop: [DAC_OVERRIDE, NET_RAW] }
  caps-of-a-user: { image: probe, command: caps-of-a-user, user: app, cap_drop: [ALL], cap_add: [NET_BIND_SERVICE] }
  security_opt: { image: probe, command: security_opt, security_opt: ["no-new-privileges:true", "seccomp=unconfined"] }
  sysctls:
    image: probe
    command: sysctls sysctl=net.core.somaxconn sysctl=kernel.shmmax sysctl=net.ipv4.ip_local_port_range
    sysctls: [net.core.somaxconn=1000, kernel.shmmax=123456789, net.ipv4.ip_local_port_range=20000 30000]
