"""Loaders for the nouns, word lists and patterns in each category's `language/` directory."""
