"""The report schema, and its rendering as text, Markdown, HTML and SVG."""
