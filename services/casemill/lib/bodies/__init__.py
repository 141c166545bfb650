"""Reading messages, tools and usage from the vendors' API bodies, and from the columns of a file."""
