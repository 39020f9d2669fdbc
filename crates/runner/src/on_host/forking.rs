//! `fork`, `snapshot` and `release`.

use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::time::{Duration, Instant};

use forkspec_model::api::HostInputs;
use forkspec_model::{Result, problem};

use super::broker::{Broker, SharedSetup};
use super::client::{Client, Place, State};
use super::lease::Lease;
use crate::fork::TestFork;

impl Broker<'_> {
    /// The client's fork, which is made now if it has none.
    pub fn lease(&self, client: &Client) -> Result<Arc<Lease>> {
        self.lease_at(client, &mut client.place())
    }

    /// Puts the client in a state. A fork that is still in that state stays.
    pub fn fork(
        &self,
        client: &Client,
        state: State,
        lazy: bool,
        setup: Option<String>,
    ) -> Result<()> {
        let mut place = client.place();
        let is_as_new = |lease: &Arc<Lease>| !lease.is_used() && !lease.is_spent.load(SeqCst);
        if place.state.origin != state.origin || !place.lease.as_ref().is_some_and(is_as_new) {
            self.leave(client, &mut place);
        }
        place.state = state;
        let lease = (!lazy).then(|| self.lease_at(client, &mut place)).transpose()?;
        let before = place.state.origin.clone();
        self.run.spares.expect(client.group.id, Some(&before));
        let Some(lease) = lease else { return Ok(()) };
        let (mut setups, lease) = (self.run.setups.lock().unwrap(), Arc::downgrade(&lease));
        setups.retain(|it| {
            it.after.is_some() || (it.lease.strong_count() > 0 && !it.lease.ptr_eq(&lease))
        });
        setups.extend(setup.map(|name| SharedSetup { name, before, lease, after: None }));
        Ok(())
    }

    /// The client's present state, and whether its fork had been used since the last.
    pub fn snapshot(&self, client: &Client, inputs: HostInputs) -> Result<(State, bool)> {
        let (used, mut place) = (self.host_use(client, inputs).into(), client.place());
        let before = place.state.origin.clone();
        let mut state = State { origin: before.clone(), used };
        let Some(lease) = place.lease.clone() else { return Ok((state, false)) };
        if lease.is_used() {
            lease.close_idle();
            let uses = lease.uses.swap(0, SeqCst);
            state.origin = self.supply.snapshot(lease.fork()).inspect_err(|_| {
                lease.uses.fetch_add(uses, SeqCst);
                if self.supply.can_snapshot() {
                    self.leave(client, &mut place);
                }
            })?;
            self.end_setup(&lease, Some(&state));
        } else if let Some(done) = self.end_setup(&lease, None) {
            self.leave(client, &mut place);
            state.origin = done.origin;
            Arc::make_mut(&mut state.used).reads.extend(done.used.reads.iter().cloned());
        }
        let is_new = state.origin != before;
        // Its own tests' inputs are what its process has read anyway.
        place.state.origin = state.origin.clone();
        Ok((state, is_new))
    }

    /// If the client is used again, it gets a fork of its last state.
    pub fn release(&self, client: &Client) {
        self.run.spares.expect(client.group.id, None);
        self.leave(client, &mut client.place());
    }

    /// For a client that has hung up, or whose command has ended.
    pub fn dismiss(&self, client: &Client) {
        client.is_gone.store(true, SeqCst);
        if let Some(test) = client.test.lock().unwrap().take() {
            self.selection.record_failure(&test.id);
        }
        self.release(client);
        let mut clients = self.run.clients.lock().unwrap();
        clients.retain(|_, other| other.is_present() || !other.group.is_empty());
    }

    pub fn name_state(&self, state: State) -> u32 {
        let id = self.run.last_snapshot.fetch_add(1, SeqCst) + 1;
        self.run.snapshots.lock().unwrap().insert(id, state);
        id
    }

    pub fn named_state(&self, id: u32) -> Result<State> {
        let found = self.run.snapshots.lock().unwrap().get(&id).cloned();
        found.ok_or_else(|| problem!("there is no snapshot {id}, or it has been released"))
    }

    fn lease_at(&self, client: &Client, place: &mut Place) -> Result<Arc<Lease>> {
        if let Some(lease) = &place.lease {
            return Ok(lease.clone());
        }
        if !client.is_present() {
            return Err(problem!("this process has given up its forks"));
        }
        let start = Instant::now();
        let spare = self.run.spares.take(&place.state.origin, &self.supply)?;
        tracing::info!("a test waited {} ms for its fork", start.elapsed().as_millis());
        Ok(place.lease.insert(Lease::new(spare).into()).clone())
    }

    fn leave(&self, client: &Client, place: &mut Place) {
        let Some(lease) = place.lease.take() else { return };
        if lease.is_used() && !lease.is_spent.load(SeqCst) {
            let death = lease.death(Duration::ZERO);
            match client.test.lock().unwrap().as_mut() {
                Some(test) => {
                    lease.fork().leave_footprint();
                    test.trail.extend(lease.fork().history().trail.into_iter().skip(1));
                    test.death = test.death.take().or(death);
                }
                None => drop(death.map(|death| self.run.unreported.set(death))),
            }
        }
        lease.end(&self.run.spares);
    }

    /// Notes what the shared setup in this fork has left. If that is nothing, it gives what the same
    /// setup left elsewhere.
    fn end_setup(&self, lease: &Arc<Lease>, left: Option<&State>) -> Option<State> {
        let mut setups = self.run.setups.lock().unwrap();
        let is_own =
            |it: &SharedSetup| it.after.is_none() && it.lease.as_ptr() == Arc::as_ptr(lease);
        let place = setups.iter().position(is_own)?;
        let own = setups.remove(place);
        loop {
            let mut same =
                setups.iter().filter(|it| it.name == own.name && it.before == own.before);
            let done = same.clone().find_map(|it| it.after.clone());
            if let Some(left) = left {
                setups.extend(
                    done.is_none().then(|| SharedSetup { after: Some(left.clone()), ..own }),
                );
                return None;
            }
            let is_at_work =
                |it: &SharedSetup| it.lease.upgrade().is_some_and(|it| it.has_traffic());
            if done.is_some() || !same.any(is_at_work) {
                return done;
            }
            drop(setups);
            std::thread::sleep(Duration::from_millis(10));
            setups = self.run.setups.lock().unwrap();
        }
    }
}
