"""Model judges: asking them, their calibration, bridges between their versions, and scores of traffic."""
