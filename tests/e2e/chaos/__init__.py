"""Faults under load: the same traffic is sent to a calm installation and to ones that keep being broken."""
