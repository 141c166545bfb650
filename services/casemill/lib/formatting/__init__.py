"""Figures and reports as people read them, in the console and the terminal alike."""
