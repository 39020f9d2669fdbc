//! Hostnames, and the wildcards that stand for them.

/// How exactly `pattern` names `host`, if it does: higher is more exact. `*.example.com` stands
/// for every name below example.com, at any depth.
pub fn specificity(pattern: &str, host: &str) -> Option<usize> {
    let host = host.trim_end_matches('.').to_ascii_lowercase();
    match pattern.strip_prefix('*') {
        Some(suffix) => host.ends_with(suffix).then_some(suffix.len()),
        None => pattern.eq_ignore_ascii_case(&host).then_some(usize::MAX),
    }
}
