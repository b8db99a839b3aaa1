"""People, site-wide tokens and the audit trail."""
