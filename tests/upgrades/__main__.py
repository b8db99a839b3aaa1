"""python -m tests.upgrades NAME: save a fixture at today's schema, as saved/NAME.dump and saved/NAME.json."""

import argparse
import json
from pathlib import Path

from django.conf import settings

from benchmarks.scratch import scratch_site

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("name", help="The version that is being released.")
dump = Path(__file__).parent / "saved" / f"{parser.parse_args().name}.dump"
if dump.exists():
    parser.error(f"{dump} exists. A fixture is never made again, or it would test no upgrade.")

with scratch_site():
    from filmroom.runtime import backups
    from tests.fixtures.model import StandInModel
    from tests.upgrades import record
    from tests.upgrades.populate import populate

    settings.ALLOWED_HOSTS.append("testserver")
    with StandInModel(settings) as model:
        model.use("anthropic")
        populate(model)
    backups.back_up(dump)
    shown = json.dumps(record.take(), indent=1, sort_keys=True, ensure_ascii=False)
    dump.with_suffix(".json").write_text(f"{shown}\n", "utf-8")
