//! Output without what changes from one run to the next.

use regex::Regex;

use crate::project::Run;

const CHANGING: [(&str, &str); 6] = [
    (r"(?m)^(START|DONE|RUNNING) .*\n", ""),
    (r"(?m)^(PASS|FAIL|FLAKY) +[\d.]+ m?s  ", "$1 [time]  "),
    (r"(fork|boot|dump|restore|replay|Time +| ) [\d.]+ m?s\b", "$1 [time]"),
    (r"\d+ tr(y|ies)\b", "[n] tries"),
    (r"/[\w/.-]*/\.tmp\w+", "[folder]"),
    (r"Linux \S+", "Linux [version]"),
];

fn steady(text: &str) -> String {
    CHANGING.iter().fold(text.into(), |text: String, (pattern, with)| {
        Regex::new(pattern).unwrap().replace_all(&text, *with).into()
    })
}

impl Run {
    pub fn screen(&self) -> String {
        steady(&self.output())
    }

    /// The message of a run that could not be made.
    #[track_caller]
    pub fn refusal(self) -> String {
        steady(&self.exits(2).stderr)
    }

    #[track_caller]
    pub fn message(&self, test: &str) -> &str {
        self.test(test)["error"]["message"].as_str().expect("the test has failed")
    }
}
