//! Watches which files a container opens.
