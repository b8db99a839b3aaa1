"""The ranked list of problems, one problem's page, and what other pages show of them."""
