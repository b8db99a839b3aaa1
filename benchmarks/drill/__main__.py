"""python -m benchmarks.drill [--runs N] [--rounds N] [--only WORD ...] [--logs FOLDER]"""

import argparse
import os
import shutil
import signal
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

from benchmarks.drill import record, report
from benchmarks.drill.conduct import MODEL_TIMEOUT, STALL_TIMEOUT, Drill
from tests.fixtures.model import StandInModel
from tests.fixtures.site import Site

parser = argparse.ArgumentParser(description="Break a scratch Filmroom under load. The model is a stand-in.")
parser.add_argument("--runs", type=int, default=1000, help="Runs in flight at each fault. Default: 1000.")
parser.add_argument("--rounds", type=int, default=1, help="Times that each process is killed. Default: 1.")
parser.add_argument(
    "--only", nargs="+", default=[""], help="Just the faults with one of these in their name."
)
parser.add_argument("--logs", type=Path, help="Copy the servers' logs to this folder.")
options = parser.parse_args()

# The drill must not reach the operator's servers or model, nor inherit a setting such as no fsync.
for name in list(os.environ):
    theirs = ("FILMROOM_", "ANTHROPIC_", "OPENAI_", "TYPESAFE_", "CELERY_", "DATABASE_URL", "REDIS_URL")
    if name.startswith(theirs) and name != "FILMROOM_CACHE":
        del os.environ[name]

signal.signal(signal.SIGTERM, signal.default_int_handler)  # So that it stops its site and clears up.
with ExitStack() as stack:
    folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="filmroom-drill-")))
    model = stack.enter_context(StandInModel())
    timeouts = {"FILMROOM_MODEL_TIMEOUT": str(MODEL_TIMEOUT), "FILMROOM_STALL_TIMEOUT": str(STALL_TIMEOUT)}
    site = Site(folder, FILMROOM_WEB_PROCESSES="2", **timeouts, **model.env())
    os.environ["FILMROOM_HOME"] = str(site.home)
    if options.logs:
        stack.callback(shutil.copytree, site.home / "logs", options.logs, dirs_exist_ok=True)
    stack.callback(site.stop)
    drill = Drill(site.serve(), model, options.runs)
    breaches = drill.run(options.rounds, options.only)
    report.show(drill.ledger, record.read(), drill.failed, breaches)
sys.exit(any(breaches.values()))
