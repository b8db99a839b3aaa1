"""Moving a playbook in or out: imports, exports and archives."""
