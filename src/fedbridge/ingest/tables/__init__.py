"""Map the columns of a table, or the keys of a JSON object, to record fields. All row-based formats share this."""
