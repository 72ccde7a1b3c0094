"""Patient privacy at a hospital: de-identification, pseudonyms, the outbound ledger and the access log."""
