"""Working with text: words, fingerprints, embeddings and model files."""
