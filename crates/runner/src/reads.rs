//! Which of the project's files a fork's harness reads.
