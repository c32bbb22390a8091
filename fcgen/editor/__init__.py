"""The language server: a view of the compiler, for text that is being typed."""
