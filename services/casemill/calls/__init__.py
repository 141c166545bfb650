"""The client's methods, one for each route, in a module for each subject."""
