"""Coverage-guided fuzzing of every reader, and of the views behind them. Not run by the tests.

    pip install atheris
    python tests/fuzz.py WORK_FOLDER -max_total_time=600

Each kind of failure is saved once, as WORK_FOLDER/found/<sample>/<name>; give each a test. The
fuzzer's own memory grows, so it stops after about 50,000 inputs. Start it again to go on.
"""

import hashlib
import sys
import tempfile
import traceback
import warnings
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["opclock.readers", "opclock.link"]):
    from damaged_input import SAMPLES, open_in_place_of
    from opclock.readers.registry import readers

    list(readers())  # They are imported when first needed, which would be too late.


def try_input(data):
    """The first byte picks the sample that the rest stands in for."""
    if not data:
        return
    sample = SAMPLES[data[0] % len(SAMPLES)]
    with tempfile.TemporaryDirectory() as folder:
        try:
            open_in_place_of(sample, data[1:], Path(folder))
        except Exception as error:
            frames = traceback.extract_tb(error.__traceback__)
            own = [it for it in frames if "opclock" in Path(it.filename).parts] or frames
            place = f"{Path(own[-1].filename).name}:{own[-1].lineno} {type(error).__name__}"
            if place not in seen:
                seen.add(place)
                path = work / "found" / sample.name / hashlib.sha256(data).hexdigest()[:8]
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(data[1:])
                print(f"FOUND {path} at {place}: {str(error)[:200]}", flush=True)


if __name__ == "__main__":
    warnings.simplefilter("error", RuntimeWarning)
    work, seen = Path(sys.argv[1]), set()
    inputs = work / "inputs"
    inputs.mkdir(parents=True, exist_ok=True)
    for index, sample in enumerate(SAMPLES):
        (inputs / sample.name).write_bytes(bytes([index]) + sample.read_bytes())
    limits = ["-timeout=20", "-rss_limit_mb=3000", f"-artifact_prefix={work}/"]
    atheris.Setup([sys.argv[0], str(inputs), *limits, *sys.argv[2:]], try_input)
    atheris.Fuzz()
