"""What every service stands on: steps, the store, the web frame and settings. It knows no service."""
