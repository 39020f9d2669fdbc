//! The selected tests as rows, with the guides that join a child to its parent.

use std::collections::{HashMap, HashSet};

use anstyle::Style;
use forkspec_model::run::PlannedTest;
use forkspec_model::tree::test_title;

use crate::line::{DIM, Line};

/// Of a path with more ancestors than this, the root and the nearest are named.
const PATH_ANCESTORS: usize = 5;
const GUIDE_WIDTH: usize = 3;

pub fn title(test: &PlannedTest) -> String {
    test_title(&test.group, &test.name)
}

#[derive(Debug, Default)]
pub struct Tree {
    pub rows: Vec<Row>,
    pub unselected: usize,
    by_id: HashMap<String, usize>,
}

#[derive(Debug)]
pub struct Row {
    pub test: PlannedTest,
    parent: Option<usize>,
    is_last_child: bool,
}

impl Tree {
    pub fn new(tests: &[PlannedTest]) -> Self {
        let mut tree = Self::default();
        for test in tests.iter().filter(|test| test.selected) {
            let parent = test.parent.as_ref().and_then(|id| tree.find(id));
            tree.by_id.insert(test.id.clone(), tree.rows.len());
            tree.rows.push(Row { test: test.clone(), parent, is_last_child: false });
        }
        let mut parents = HashSet::new();
        for row in tree.rows.iter_mut().rev() {
            row.is_last_child = parents.insert(row.parent);
        }
        tree.unselected = tests.len() - tree.rows.len();
        tree
    }

    pub fn find(&self, id: &str) -> Option<usize> {
        self.by_id.get(id).copied()
    }

    /// From the root down to the row itself.
    fn lineage(&self, index: usize) -> Vec<&Row> {
        let indexes = std::iter::successors(Some(index), |&index| self.rows[index].parent);
        let mut lineage: Vec<_> = indexes.map(|index| &self.rows[index]).collect();
        lineage.reverse();
        lineage
    }

    /// The tests whose state this one started in; `None` for a root.
    pub fn ancestors(&self, index: usize) -> Option<String> {
        let lineage = self.lineage(self.rows[index].parent?);
        let mut titles: Vec<_> = lineage.iter().map(|row| title(&row.test)).collect();
        if titles.len() > PATH_ANCESTORS {
            let middle = 1..titles.len() - (PATH_ANCESTORS - 2);
            let note = format!("… {} more", middle.len());
            titles.splice(middle, [note]);
        }
        Some(titles.join(" › "))
    }

    /// The guides before a row's title, and those before any further line of that title. Levels
    /// that would take more than a third of `columns` give way to the depth as a number.
    pub fn guides(&self, index: usize, columns: usize) -> (Line, Line) {
        let lineage = self.lineage(index);
        let depth = lineage.len() - 1;
        let levels = columns / 3 / GUIDE_WIDTH;
        let rail = |row: &&Row| if row.is_last_child { "   " } else { "│  " };
        let rails = |levels| lineage[1..=levels].iter().map(rail).collect::<String>();
        let first = match depth {
            0 => String::new(),
            _ if depth > levels => format!("{}[{}] ", rails(levels), depth + 1),
            _ if self.rows[index].is_last_child => rails(depth - 1) + "└─ ",
            _ => rails(depth - 1) + "├─ ",
        };
        let first = Line::new(DIM, first);
        let further = Line::new(DIM, rails(depth.min(levels))).pad(first.width());
        (first, further)
    }

    /// A row's guides and title, in a window that is `columns` wide.
    pub fn label(&self, index: usize, style: Style, columns: usize) -> Line {
        self.guides(index, columns).0.add(style, title(&self.rows[index].test))
    }

    pub fn widest_label(&self, columns: usize) -> usize {
        let width = |index| self.label(index, DIM, columns).width();
        (0..self.rows.len()).map(width).max().unwrap_or(0)
    }
}
