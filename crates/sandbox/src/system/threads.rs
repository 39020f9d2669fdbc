//! Steps that run on threads of their own.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread::ScopedJoinHandle;

use forkspec_model::Result;

/// Does the step for all at once. Waits for all, and gives the first error in their order.
pub fn parallel<T: Send, R: Send>(
    items: impl IntoIterator<Item = T>,
    step: impl Fn(T) -> Result<R> + Sync,
) -> Result<Vec<R>> {
    std::thread::scope(|scope| {
        let threads: Vec<_> = items.into_iter().map(|item| scope.spawn(|| step(item))).collect();
        threads.into_iter().map(join).collect()
    })
}

/// Like [`parallel`], for many steps that each keep a core busy.
pub fn on_all_cores<T: Sync, R: Send>(
    items: &[T],
    step: impl Fn(&T) -> Result<R> + Sync,
) -> Result<Vec<R>> {
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    let next = AtomicUsize::new(0);
    let shares = parallel(0..cores.min(8).min(items.len()), |_| {
        std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed))
            .map_while(|index| Some(step(items.get(index)?).map(|result| (index, result))))
            .collect::<Result<Vec<_>>>()
    })?;
    let mut results: Vec<_> = shares.into_iter().flatten().collect();
    results.sort_by_key(|(index, _)| *index);
    Ok(results.into_iter().map(|(_, result)| result).collect())
}

/// The step changes nothing about the thread that calls.
pub fn apart<T: Send>(step: impl FnOnce() -> T + Send) -> T {
    std::thread::scope(|scope| join(scope.spawn(step)))
}

pub fn join<T>(thread: ScopedJoinHandle<T>) -> T {
    thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}
