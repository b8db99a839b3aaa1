"""python -m benchmarks.support_desk [--replay] [--model anthropic:NAME]"""

import argparse
import os

from benchmarks.scratch import scratch_site

parser = argparse.ArgumentParser(description="Live if ANTHROPIC_API_KEY or --model is given, else a replay.")
parser.add_argument("--model", help="The agent's model. Default: anthropic:claude-opus-5.")
parser.add_argument("--replay", action="store_true", help="Call no model, even with a key.")
options = parser.parse_args()
is_live = not options.replay and (options.model or os.environ.get("ANTHROPIC_API_KEY"))

with scratch_site():
    from agents.llm.choice import usable_model
    from benchmarks.support_desk import report

    report.run(usable_model(options.model or "anthropic:claude-opus-5") if is_live else None)
