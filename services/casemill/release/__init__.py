"""For release owners: replay, the gate, and the rollout."""
