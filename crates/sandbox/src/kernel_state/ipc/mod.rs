//! What CRIU loses of message queues and System V's objects.

pub mod message_queues;
pub mod semaphore_undo;
pub mod system_v;
