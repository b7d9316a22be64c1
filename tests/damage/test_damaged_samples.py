import os
from random import Random

import pytest

from damaged_input import SAMPLES, damaged, open_in_place_of
from opclock.io.source import Source
from opclock.readers.registry import find_reader, readers

ROUNDS = int(os.environ.get("OPCLOCK_DAMAGE_ROUNDS", 30))

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def test_every_format_has_a_sample():
    found = (find_reader(Source(str(path))) for path in SAMPLES)
    # The lesser tables of a Parquet export are only ever read along with the leading one.
    # Only `nsys` reads a report, and what it exports has a sample.
    wanted = {it.format for it in readers()} - {"neuron-parquet-table", "nsight-report"}
    assert wanted <= {it.format for it in found if it}


@pytest.mark.parametrize("sample", SAMPLES, ids=lambda path: path.name)
def test_damage_gives_a_run_or_a_clean_refusal(sample, tmp_path):
    data = sample.read_bytes()
    assert open_in_place_of(sample, data, tmp_path) is not None
    for seed in range(ROUNDS):
        try:
            open_in_place_of(sample, damaged(data, Random(f"{sample.name} {seed}")), tmp_path)
        except Exception as error:
            raise AssertionError(f"seed {seed}: {error!r}") from error
