"""Drift: closes windows of traffic, judges them against a reference, and keeps one alert for each incident."""
