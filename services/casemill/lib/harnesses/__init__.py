"""Reading the results of other evaluation harnesses."""
