"""Runs the fast path on live traffic and on imports, and makes one alert of what both paths find."""
