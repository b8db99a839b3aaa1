"""Field rules: their pages, and how the inbox shows one."""
