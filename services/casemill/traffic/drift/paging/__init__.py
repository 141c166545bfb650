"""Tells receivers of alerts: Alertmanager, webhooks, chat and e-mail."""
