"""Authentication and authorization: API keys, browser sessions, single sign-on and rate limits."""
