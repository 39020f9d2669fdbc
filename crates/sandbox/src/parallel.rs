//! Does one step for every container at once.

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
