"""The release gate: results and a policy in, an immutable verdict out."""
