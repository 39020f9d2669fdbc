//! What is under way. Times are milliseconds since the view began.

use std::collections::{BTreeMap, HashSet};

use crate::text;
use crate::tree::Tree;

/// A task or a running test.
#[derive(Debug)]
pub struct Activity {
    pub name: String,
    pub began: u64,
    pub output: Option<String>,
    /// When plain output last mentioned it.
    pub mentioned: u64,
    /// A task that has been seen before, as at each boot under `replay`, leaves no line behind.
    pub is_repeat: bool,
}

impl Activity {
    pub fn new(name: String, now: u64) -> Self {
        Self { name, began: now, output: None, mentioned: now, is_repeat: false }
    }
}

#[derive(Debug, Default)]
pub struct Progress {
    pub tasks: Vec<Activity>,
    pub tree: Tree,
    /// By row.
    pub running: BTreeMap<usize, Activity>,
    /// The row that last started or finished; `None` until a test has started.
    pub latest: Option<usize>,
    seen_tasks: HashSet<String>,
}

impl Progress {
    /// Returns whether it is the first task of that name.
    pub fn start_task(&mut self, name: &str, now: u64) -> bool {
        let is_first = self.seen_tasks.insert(name.to_owned());
        self.tasks.push(Activity { is_repeat: !is_first, ..Activity::new(name.to_owned(), now) });
        is_first
    }

    pub fn task_output(&mut self, name: &str, output: &str) {
        // A progress bar redraws itself after a carriage return.
        let lines = text::output_lines(&output.replace('\r', "\n"));
        let latest = lines.iter().map(|line| line.trim()).rfind(|line| !line.is_empty());
        if let (Some(task), Some(line)) = (self.tasks.iter_mut().find(|t| t.name == name), latest) {
            task.output = Some(line.chars().take(1_000).collect());
        }
    }

    /// Returns whether it was the first task of that name.
    pub fn finish_task(&mut self, name: &str) -> bool {
        let index = self.tasks.iter().position(|task| task.name == name);
        index.is_none_or(|index| !self.tasks.remove(index).is_repeat)
    }
}
