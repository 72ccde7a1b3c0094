"""The browser pages and their sign-in routes."""
