"""Times ace-framework's `retrieve_top_k`. Run by another Python, which has that package and not Filmroom.

It is given every vector, the task's too, so its time holds no embedding and no request.
"""

import json
import platform
import sys
import time
from importlib.metadata import version
from pathlib import Path
from statistics import median

import numpy as np
from ace.core.skillbook import Skillbook
from ace.deduplication.detector import SimilarityDetector
from ace.implementations.skill_rendering import retrieve_top_k

folder, top = Path(sys.argv[1]), int(sys.argv[2])
given, vectors = json.loads((folder / "texts.json").read_text()), np.load(folder / "vectors.npz")
task_vectors = dict(zip(given["tasks"], vectors["tasks"].tolist(), strict=True))


class Precomputed(SimilarityDetector):
    def compute_embedding(self, text: str) -> list[float]:
        return task_vectors[text]


book, detector, times = Skillbook(), Precomputed(), []
for (key, section, summary, content), vector in zip(given["entries"], vectors["entries"], strict=True):
    book.add_skill(section, summary, insight=content, skill_id=key).embedding = vector.tolist()
for task in given["tasks"]:
    started = time.perf_counter()
    found = retrieve_top_k(book, task, top_k=top, detector=detector)
    times.append((time.perf_counter() - started) * 1000)
    assert len(found) == top
name = f"ace-framework {version('ace-framework')} on Python {platform.python_version()}"
print(json.dumps([name, median(times[1:])]))
