"""Parse input files into validated cases and documents. `import_session` is the entry point.

The pipeline has four steps:

1. `walker` yields each file under a path, through directories and archives.
2. `formats` detects the file's format and yields `parse_results`.
3. `tables`, `text_records` and `formats.fhir` convert rows, whole texts and FHIR resources to raw records.
4. `staging` validates the raw records and keeps the latest revision of each. `report` collects the diagnostics.
"""
