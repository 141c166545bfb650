"""For labeling teams: sampling, labeling, curation, judges, and the quality estimate."""
