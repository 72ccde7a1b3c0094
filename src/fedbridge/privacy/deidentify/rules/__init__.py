"""Rule-based detectors. Each module has one `find_*` function from a tokenized text to identifier spans."""
