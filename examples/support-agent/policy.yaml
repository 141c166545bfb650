margin: null       # no comparison with production, which takes at least 73 cases
max_failed: 0      # every case must pass
min_coverage: 1    # and none may go ungraded

canary:
  # How much worse than production the canary may be. These are wide, so that a minute's traffic can decide.
  margins:
    error: 10%
    refusal: 10%
    handoff: 10%
    tool_failure: 10%
    p50_latency_ms: null   # a scripted model's speed says nothing
    p95_latency_ms: null
  min_sessions: 100
