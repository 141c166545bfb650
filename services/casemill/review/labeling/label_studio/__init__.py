"""Two-way sync with Label Studio: tasks go out, annotations come back, withdrawn text is deleted."""
