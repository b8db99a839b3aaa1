"""Set when this worker is shutting down: it claims no more jobs, and long ones stop at their next step."""

import threading

stopping = threading.Event()
