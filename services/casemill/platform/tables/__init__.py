"""The platform's own tables, which record what all services do."""
