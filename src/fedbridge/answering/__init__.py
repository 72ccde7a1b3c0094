"""From a question to a cited answer: mine, retrieve, generate, cite."""
