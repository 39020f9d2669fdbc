//! Who must run for a change in an output that is not in the code of an edited function.

use std::collections::HashMap;
use std::collections::hash_map::Entry;

use crate::baseline::{Output, Step};
use crate::blobs::{Blobs, Damaged};
use crate::compiled::{Compiled, Strays};
use crate::digest::Digest;
use crate::impact::Edits;
use crate::outline::Shape;
use crate::present::Present;

/// By an output's service, its key and its old code.
#[derive(Default)]
pub(crate) struct StrayJudge(HashMap<(String, Vec<u8>, Digest), Option<Strays>>);

impl StrayJudge {
    pub fn reason(
        &mut self,
        step: &Step,
        edits: &Edits,
        present: &dyn Present,
        blobs: &Blobs,
    ) -> Result<Option<String>, Damaged> {
        for (service, outputs) in step.outputs.iter().filter(|_| !edits.outputs.is_empty()) {
            for Output { key, compiled, .. } in outputs {
                let has_changed = edits.outputs.contains(&(service.clone(), key.clone()));
                let Some(old) = compiled.filter(|_| has_changed) else { continue };
                let path = || present.registry().output(service, key);
                let strays = match self.0.entry((service.clone(), key.clone(), old)) {
                    Entry::Occupied(known) => known.into_mut(),
                    Entry::Vacant(place) => {
                        let old: Compiled = blobs.get(old)?;
                        let new = path().and_then(|path| present.compiled(service, &path));
                        place.insert(new.map_or(Some(Strays::Anywhere), |new| old.strays_in(&new)))
                    }
                };
                if strays.as_ref().map_or(Ok(false), |strays| has_run(step, strays, blobs))? {
                    let path = path().map_or("a file".into(), |path| path.display().to_string());
                    return Ok(Some(format!(
                        "the build of service {service:?} changed {path} beyond the edited code"
                    )));
                }
            }
        }
        Ok(None)
    }
}

/// Coverage finds a function wherever a bundler has put its code, so it tells who ran the stray.
fn has_run(step: &Step, strays: &Strays, blobs: &Blobs) -> Result<bool, Damaged> {
    let Strays::Bodies(files) = strays else { return Ok(true) };
    for file in &step.files {
        let Some(sources) = files.get(&file.path) else { continue };
        let Some(shape) = file.shape else { return Ok(true) };
        let shape: Shape = blobs.get(shape)?;
        let mut parts = file.ran.iter().map(|function| *function as usize + 1);
        if parts.any(|part| sources.contains(&shape.tokens(part))) {
            return Ok(true);
        }
    }
    Ok(false)
}
