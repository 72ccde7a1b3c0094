"""The stateless public endpoint, which routes each question to a hospital and streams the answer back."""
