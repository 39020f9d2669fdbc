"""The plugin that `forkspec run` brings into pytest."""
