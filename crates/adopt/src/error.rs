//! Why the check could not be made. Always exit code 2.

use std::fmt;

/// Built from our own words and the user's arguments, never from a plan's text or a tool's error.
#[derive(Debug)]
pub struct CheckError {
    pub cause: String,
    pub help: Option<String>,
}

impl CheckError {
    pub fn new(cause: impl Into<String>) -> Self {
        Self { cause: cause.into(), help: None }
    }

    pub fn help(self, help: impl Into<String>) -> Self {
        Self { help: Some(help.into()), ..self }
    }
}

impl fmt::Display for CheckError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "x {}", self.cause)?;
        match &self.help {
            Some(help) => write!(f, "\n  help: {}", help.replace('\n', "\n        ")),
            None => Ok(()),
        }
    }
}
