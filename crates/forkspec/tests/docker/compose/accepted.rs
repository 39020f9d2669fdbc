//! Where forkspec may differ from Docker, and why. docs/containers.md gives each reason word for
//! word.

use std::sync::LazyLock;

use regex::Regex;

/// The patterns must match the whole of who saw it, the fact's name, and the two values.
pub struct Accepted {
    who: &'static str,
    fact: &'static str,
    docker: &'static str,
    forkspec: &'static str,
    pub reason: &'static str,
}

const ANY: Accepted = Accepted { who: ".*", fact: ".*", docker: ".*", forkspec: ".*", reason: "" };

const FILES: &str = "A snapshot has fewer mounts to restore, and `mq_open` works without that one.";
const VOLUMES: &str = "Who checked the project out must not change a verdict.";
const LOOKUPS: &str = "A lost lookup must not cost a test 5 s.";
const SPECIFICATION: &str = "The specification says so, though Compose 5.5 does otherwise.";

pub const ACCEPTED: &[Accepted] = &[
    Accepted {
        fact: "(exec )?env HOSTNAME|/etc/hostname|(full )?host name",
        docker: r"\(container id\)",
        forkspec: r"[\w-]+",
        reason: "Docker makes one up, so no program can depend on it.",
        ..ANY
    },
    Accepted {
        fact: "(exec )?env (NODE_EXTRA_CA_CERTS|DENO_CERT|SSL_CERT_FILE|(REQUESTS|CURL|AWS)_CA_BUNDLE|GRPC_DEFAULT_SSL_ROOTS_FILE_PATH)",
        docker: r"\(absent\)",
        reason: "Programs must trust the fork's HTTPS.",
        ..ANY
    },
    Accepted {
        fact: "resolv.conf options",
        docker: "|ndots:0",
        forkspec: "ndots:0 timeout:1 attempts:5",
        reason: LOOKUPS,
        ..ANY
    },
    Accepted {
        fact: "resolv.conf options",
        docker: "attempts:1 ndots:0",
        forkspec: "ndots:0 timeout:1 attempts:5 attempts:1",
        reason: LOOKUPS,
        ..ANY
    },
    Accepted {
        fact: "/etc/hosts (is a mount|flags)",
        forkspec: r"no|\(absent\)",
        reason: FILES,
        ..ANY
    },
    Accepted {
        fact: "devices",
        docker: "(console )?fd full mqueue null .*",
        forkspec: "(console )?fd full null ptmx pts random shm stderr stdin stdout tty urandom zero",
        reason: FILES,
        ..ANY
    },
    Accepted {
        fact: "/(cache|new|run|srv) tmpfs size",
        who: "tmpfs|read_only",
        forkspec: r"\(absent\)",
        reason: "It is saved with the fork's other files.",
        ..ANY
    },
    Accepted {
        fact: r"/(site|run/secrets/\w+) owner",
        docker: "0:0",
        forkspec: "1000:1000",
        reason: VOLUMES,
        ..ANY
    },
    Accepted {
        who: "of-a-user",
        fact: "/site can be written",
        docker: "Permission denied",
        forkspec: "yes",
        reason: VOLUMES,
    },
    Accepted {
        fact: r"/run/secrets/\w+ can be written",
        docker: "Permission denied",
        forkspec: "Read-only file system",
        reason: VOLUMES,
        ..ANY
    },
    Accepted {
        who: "volumes_from",
        fact: "/.* (flags|can be written)",
        forkspec: "ro|Read-only file system",
        reason: SPECIFICATION,
        ..ANY
    },
    Accepted {
        who: "secrets",
        fact: "/etc/word owner",
        forkspec: "1000:29",
        reason: SPECIFICATION,
        ..ANY
    },
    Accepted {
        fact: "addresses",
        forkspec: r"10\.77\.0\.[59] 172\.18\.0\.\d+",
        reason: "Tests reach every service by its key.",
        ..ANY
    },
    Accepted {
        who: "security_opt",
        fact: "(exec )?Seccomp",
        docker: "0",
        forkspec: "2",
        reason: "[No snapshot can hold](forks.md#what-is-kept) what they make.",
    },
];

pub fn is_accepted(who: &str, fact: &str, docker: &str, forkspec: &str) -> bool {
    static PATTERNS: LazyLock<Vec<[Regex; 4]>> = LazyLock::new(|| {
        let whole = |pattern| Regex::new(&format!("^(?:{pattern})$")).unwrap();
        ACCEPTED.iter().map(|it| [it.who, it.fact, it.docker, it.forkspec].map(whole)).collect()
    });
    let texts = [who, fact, docker, forkspec];
    PATTERNS.iter().any(|all| all.iter().zip(texts).all(|(pattern, text)| pattern.is_match(text)))
}
