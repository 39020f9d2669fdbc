//! A service may crash just after its last answer to a test, in work that it had put off. So a pass
//! is provisional until its fork has run on for a while. The next tests don't wait for that.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use forkspec_model::Result;

/// How long after a test's end a crash still counts against it.
pub const WINDOW: Duration = Duration::from_millis(300);

/// The provisional passes that a fork has come through, oldest first. Each has the time that this
/// fork must still run to confirm it. `P` is what is known of a pass.
pub struct Suspects<P>(Vec<(Arc<Suspect<P>>, Duration)>);

/// Every fork that descends from the test shares it.
struct Suspect<P> {
    /// Gone once it is decided.
    pass: Mutex<Option<P>>,
    is_overturned: AtomicBool,
}

impl<P> Default for Suspects<P> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<P> Clone for Suspects<P> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<P> Suspects<P> {
    pub fn add(&mut self, pass: P) {
        let suspect = Suspect { pass: Some(pass).into(), is_overturned: false.into() };
        self.0.push((Arc::new(suspect), WINDOW));
    }

    /// Whether one has turned out to fail, so that nothing which follows from it counts.
    pub fn is_void(&self) -> bool {
        self.0.iter().any(|(suspect, _)| suspect.is_overturned.load(Ordering::SeqCst))
    }

    /// How long the fork must still run to confirm them all.
    pub fn time_left(&self) -> Duration {
        self.0.last().map_or(Duration::ZERO, |(_, left)| *left)
    }

    /// The fork has run this much longer, and no service has died. It never waits.
    pub fn survive(&mut self, time: Duration, mut confirm: impl FnMut(P)) {
        self.0.iter_mut().for_each(|(_, left)| *left = left.saturating_sub(time));
        while let Some((suspect, Duration::ZERO)) = self.0.first().cloned() {
            // Another worker is examining it, and those after it depend on the answer.
            let Ok(mut pass) = suspect.pass.try_lock() else { return };
            if suspect.is_overturned.load(Ordering::SeqCst) {
                return;
            }
            pass.take().map(&mut confirm);
            self.0.remove(0);
        }
    }

    /// Decides them all, oldest first. `holds` says whether a pass stands; after one that doesn't,
    /// the rest are void.
    pub fn decide(&self, mut holds: impl FnMut(P) -> Result<bool>) -> Result<()> {
        for (suspect, _) in &self.0 {
            let mut pass = suspect.pass.lock().unwrap();
            if let Some(pass) = pass.take() {
                let verdict = holds(pass);
                suspect.is_overturned.store(verdict != Ok(true), Ordering::SeqCst);
                verdict?;
            }
            if suspect.is_overturned.load(Ordering::SeqCst) {
                break;
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn survivors(suspects: &mut Suspects<char>, time: Duration) -> String {
        let mut confirmed = String::new();
        suspects.survive(time, |pass| confirmed.push(pass));
        confirmed
    }

    #[test]
    fn a_pass_is_confirmed_once_by_the_first_fork_that_outlasts_its_window() {
        let mut heir = Suspects::default();
        heir.add('a');
        assert_eq!(survivors(&mut heir, WINDOW / 2), "");
        heir.add('b');
        let mut sibling = heir.clone();
        assert_eq!(survivors(&mut heir, WINDOW / 2), "a");
        assert_eq!(heir.time_left(), WINDOW / 2);
        assert_eq!(survivors(&mut sibling, WINDOW), "b");
        assert_eq!(survivors(&mut heir, WINDOW), "");
    }

    #[test]
    fn what_follows_an_overturned_pass_is_void_in_every_fork() {
        let mut heir = Suspects::default();
        "abc".chars().for_each(|pass| heir.add(pass));
        let (mut sibling, mut examined) = (heir.clone(), String::new());
        let holds = |pass| {
            examined.push(pass);
            assert_eq!(survivors(&mut sibling, WINDOW), "");
            Ok(pass == 'a')
        };
        heir.decide(holds).unwrap();
        assert_eq!(examined, "ab");
        assert!(heir.is_void() && sibling.is_void());
        assert_eq!(survivors(&mut sibling, WINDOW), "");
    }
}
