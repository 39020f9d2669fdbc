//! No instruction, flag or form of the Dockerfile reference (1.20) is missing from the cases.

use regex::Regex;

use super::case::Case;

/// How a line begins, and what one such line must hold.
const REFERENCE: [(&str, &str); 27] = [
    (
        "ADD",
        "--keep-git-dir --checksum= --chmod= --chown= --link --unpack --exclude= $SERVER/ .git# .tar.gz",
    ),
    (
        "ARG",
        "= TARGETPLATFORM TARGETOS TARGETARCH TARGETVARIANT BUILDPLATFORM BUILDOS BUILDARCH BUILDVARIANT",
    ),
    ("CMD", "[ $"),
    ("COPY", "--from= --chmod= --chown= --link --parents --exclude= <<EOF <<-EOF [\" * ? /./"),
    ("ENTRYPOINT", "[ $"),
    ("ENV", "= ${A:- ${A- ${A:+ ${A+ ${A:? ${A# ${A## ${A% ${A%% ${A/ ${A//"),
    ("EXPOSE", "/tcp /udp"),
    ("FROM", "--platform= AS $ scratch"),
    ("HEALTHCHECK", "--interval= --timeout= --start-period= --start-interval= --retries= NONE"),
    ("LABEL", "="),
    ("MAINTAINER", "@"),
    ("ONBUILD", "RUN COPY --from="),
    (
        "RUN",
        "[ <<EOF --network=default --network=none --network=host --security=sandbox --security=insecure --device=",
    ),
    ("RUN --mount=type=bind", "target= dst= destination= source= src= from= rw readwrite"),
    (
        "RUN --mount=type=cache",
        "id= target= ro readonly sharing=shared sharing=private sharing=locked from= source= mode= uid= gid=",
    ),
    ("RUN --mount=type=tmpfs", "target= size="),
    ("RUN --mount=type=secret", "id= target= env= required mode= uid= gid="),
    ("RUN --mount=type=ssh", "id= target= required mode= uid= gid="),
    ("SHELL", "["),
    ("STOPSIGNAL", "SIG"),
    ("USER", ":"),
    ("VOLUME", "[ $"),
    ("WORKDIR", "/ $"),
    ("# syntax=", "docker/dockerfile"),
    ("# escape=", "`"),
    ("# check=", "skip= error="),
    ("#!", "/bin/"),
];

#[test]
fn the_cases_cover_the_reference() {
    let texts: String = Case::all().into_iter().map(|case| case.text).collect();
    let mut missing = Vec::new();
    for (start, parts) in REFERENCE {
        let has = |part: &&str| {
            let [start, part] = [start, part].map(regex::escape);
            Regex::new(&format!("(?m)^{start}.*{part}")).unwrap().is_match(&texts)
        };
        missing.extend(parts.split(' ').filter(|part| !has(part)).map(|part| (start, part)));
    }
    assert_eq!(missing, []);
}
