"""Drift: finds what has changed in traffic, and keeps one alert for each incident.

`fast` and `hourly` are the two detectors, and `live` says when a window of live traffic may close. Both report to
`alerting`, which completes an alert with `evidence`. `paging` delivers it unless it is under `mutes`.
"""
