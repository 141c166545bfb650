"""A small learned model that tells which words in Latin script are names. `tools/tagger` trains it."""
