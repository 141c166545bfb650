"""What the services' routes and pages share: who is calling, errors, and the page frame."""
