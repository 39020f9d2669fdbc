//! Learns from each of some texts, or masks each.

use forkspec_model::event::Text;
use serde_json::Value;

use crate::files::pieces;
use crate::mask::{Masker, Place, apply};

/// One walk over some texts.
pub struct Walk<'a> {
    pub(super) masker: &'a mut Masker,
    /// Without it, credentials are only learnt.
    pub(super) rewrites: bool,
}

pub trait Texts {
    fn walk(&mut self, walk: &mut Walk);
}

impl Masker {
    /// Remembers the credentials in the texts, and changes none.
    pub fn learn_all(&mut self, texts: &mut (impl Texts + ?Sized)) {
        texts.walk(&mut Walk { masker: self, rewrites: false });
    }

    /// A credential is masked also where it stands before the text that gives it away.
    pub fn mask_all(&mut self, texts: &mut (impl Texts + ?Sized)) {
        self.learn_all(texts);
        texts.walk(&mut Walk { masker: self, rewrites: true });
    }
}

impl Walk<'_> {
    pub(super) fn field(&mut self, name: Option<&str>, text: &mut String, place: Place) {
        if self.rewrites {
            *text = apply(text, &self.masker.edits(name, text, place));
        } else {
            self.masker.learn(name, text, place);
        }
    }

    pub(super) fn each<'t>(
        &mut self,
        texts: impl IntoIterator<Item = &'t mut String>,
        place: Place,
    ) {
        texts.into_iter().for_each(|text| self.field(None, text, place));
    }

    /// A text that may end in the middle of a secret.
    pub(super) fn cut(&mut self, text: &mut String, is_cut: bool, place: Place) {
        text.extend(is_cut.then_some('…'));
        self.field(None, text, place);
        if is_cut && text.ends_with('…') {
            text.pop();
        }
    }

    pub(super) fn payload(&mut self, payload: &mut Option<Text>, place: Place) {
        if let Some(Text { text, truncated }) = payload {
            self.cut(text, *truncated, place);
        }
    }

    pub(super) fn headers(&mut self, headers: &mut [(String, String)], place: Place) {
        for (name, value) in headers {
            self.field(Some(name), value, place);
            self.field(None, name, Place::Name);
        }
    }

    pub(super) fn json(&mut self, name: Option<&str>, value: &mut Value, place: Place) {
        match value {
            Value::String(text) => self.field(name, text, place),
            Value::Number(number) => {
                let mut text = number.to_string();
                self.field(name, &mut text, place);
                if text != number.to_string() {
                    *value = text.into();
                }
            }
            Value::Array(items) => items.iter_mut().for_each(|item| self.json(name, item, place)),
            Value::Object(members) => {
                for (mut key, mut member) in std::mem::take(members) {
                    self.json(Some(&key), &mut member, place);
                    self.field(None, &mut key, Place::Name);
                    members.insert(key, member);
                }
            }
            Value::Null | Value::Bool(_) => {}
        }
    }

    /// The id in a key such as `sess:ID`, or Django's `sessions.cacheID`.
    pub(super) fn learn_session(&mut self, key: &str) {
        let Some(at) = key.to_ascii_lowercase().find("sess") else { return };
        for part in key[at..].split([':', '.']).skip(1) {
            let id = part.strip_prefix("cached_db").or(part.strip_prefix("cache")).unwrap_or(part);
            self.masker.learn(Some("key"), id, Place::Text);
        }
    }

    pub(super) fn values(&mut self, values: &mut [Value], place: Place) {
        values.iter_mut().for_each(|value| self.json(None, value, place));
    }

    /// A key may span them.
    pub(super) fn lines(&mut self, mut lines: Vec<&mut String>) {
        if self.rewrites {
            pieces::mask_lines(self.masker, &mut lines);
        } else {
            self.masker.learn(None, &pieces::join(&lines, "\n"), Place::Text);
        }
    }
}

impl<T: Texts> Texts for [T] {
    fn walk(&mut self, walk: &mut Walk) {
        self.iter_mut().for_each(|item| item.walk(walk));
    }
}

impl<T: Texts> Texts for Option<T> {
    fn walk(&mut self, walk: &mut Walk) {
        self.as_mut_slice().walk(walk);
    }
}
