//! Which calls have failed in a way that may explain a failed test.

use forkspec_model::traffic::Call;

/// The errors of Redis that its clients provoke on purpose, and then mend.
const ROUTINE_REPLIES: [&str; 4] = ["NOSCRIPT", "BUSYGROUP", "MOVED", "ASK"];
const ROUTINE_COMMANDS: [&str; 2] = ["CLIENT", "HELLO"];

/// A 4xx that the test itself gets is its own business.
pub fn is_fault(call: &Call, error: Option<&str>, is_from_test: bool) -> bool {
    match (call, error) {
        (Call::Redis { command, .. }, Some(error)) => {
            !ROUTINE_REPLIES.iter().any(|word| error.starts_with(word))
                && !command.first().is_some_and(|name| ROUTINE_COMMANDS.contains(&&**name))
        }
        (_, Some(_)) => true,
        (Call::Http { status: Some(status), .. }, None) => {
            *status >= if is_from_test { 500 } else { 400 }
        }
        _ => false,
    }
}
