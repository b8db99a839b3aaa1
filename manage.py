#!/usr/bin/env python
"""Django's own commands, against the same database as `filmroom`."""

import os
import sys

from django.core.management import execute_from_command_line

from filmroom.runtime.errors import SetupError
from filmroom.runtime.leases import servers

if __name__ == "__main__":
    os.environ["DJANGO_SETTINGS_MODULE"] = "filmroom.settings"
    try:
        with servers():
            execute_from_command_line(sys.argv)
    except SetupError as error:
        sys.exit(f"Error: {error}")
