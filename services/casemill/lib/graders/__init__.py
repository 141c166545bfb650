"""Rule graders: whether an output did what a case requires, and nothing that it forbids."""
