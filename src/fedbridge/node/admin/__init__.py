"""The administrator's API: approvals, diagnostics, cases, erasure and the audit logs."""
