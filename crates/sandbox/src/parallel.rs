//! Does one step for every container at once.

use std::sync::atomic::{AtomicUsize, Ordering};

use forkspec_model::Result;

/// Waits for all of them, even after one has failed, and gives the first error in their order.
pub fn parallel<T: Send, R: Send>(
    items: impl IntoIterator<Item = T>,
    step: impl Fn(T) -> Result<R> + Sync,
) -> Result<Vec<R>> {
    std::thread::scope(|scope| {
        let threads: Vec<_> = items.into_iter().map(|item| scope.spawn(|| step(item))).collect();
        let join = |thread: std::thread::ScopedJoinHandle<'_, _>| {
            thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
        };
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
