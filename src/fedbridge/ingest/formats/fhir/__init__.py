"""Convert FHIR R4 bundles and bulk NDJSON to cases.

The JSON reader yields the resources as rows. `export.FhirExport` stores them, and converts them after the last file.
"""
