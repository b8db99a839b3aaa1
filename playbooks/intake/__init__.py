"""What waits in PostgreSQL on its way in: uploaded files, and spans whose trace is not yet whole."""
