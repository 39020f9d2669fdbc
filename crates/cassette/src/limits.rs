//! How large and how deep a cassette may be.

pub use forkspec_model::shared::CASSETTE_DEEPEST as DEEPEST;
use forkspec_model::shared::CASSETTE_LARGEST_MB as LARGEST_MB;
use forkspec_model::{Problem, Result};

/// `verb` is "is" or "would be".
pub fn check_size(cassette: &str, verb: &str, size: u64) -> Result<()> {
    if size <= LARGEST_MB << 20 {
        return Ok(());
    }
    let message = format!("the cassette {cassette} {verb} larger than {LARGEST_MB} MB");
    Err(Problem::new(message)
        .help("delete the calls that nothing makes, or serve large replies with defineFake"))
}

/// Where JSON first is nested too deeply.
pub fn too_deep(json: &[u8]) -> Option<usize> {
    let (mut depth, mut in_string, mut is_escaped) = (0usize, false, false);
    json.iter().position(|byte| {
        match byte {
            _ if is_escaped => is_escaped = false,
            b'"' => in_string = !in_string,
            b'\\' if in_string => is_escaped = true,
            b'[' | b'{' if !in_string => depth += 1,
            b']' | b'}' if !in_string => depth = depth.saturating_sub(1),
            _ => {}
        }
        depth > DEEPEST
    })
}
