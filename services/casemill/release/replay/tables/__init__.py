"""The service's tables: a module for each subject, with its rows and their queries."""
