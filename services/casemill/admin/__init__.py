"""For administrators: access, erasure, and checks of the installation."""
