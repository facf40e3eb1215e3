"""A PYTHONPATH under which background jobs keep the normal scheduling priority.

Most run at niceness 19, so on a busy machine they get almost no CPU time.
"""

import os
from pathlib import Path

SITECUSTOMIZE_DIRECTORY = str(Path(__file__).parent)
NORMAL_PRIORITY_PYTHONPATH = os.pathsep.join(
    filter(None, [SITECUSTOMIZE_DIRECTORY, os.environ.get("PYTHONPATH")])
)
# Only detects a hang: seconds of CPU time can take many minutes on a busy machine.
TRAINING_TIMEOUT_SECONDS = 1800
