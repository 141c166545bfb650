"""The labeling queue: leases, blind double labels, agreement, and labels in and out."""
