import os
from pathlib import Path

import pytest

# Inherited by every process that the tests start: no framework may look for a cloud's metadata.
os.environ.update(NO_GCE_CHECK="true", AWS_EC2_METADATA_DISABLED="true", TF_CPP_MIN_LOG_LEVEL="2")


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    os.environ["OPCLOCK_CACHE"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture(scope="session")
def corpus():
    """Real traces from other people's hardware, which are not part of the project."""
    default = Path(__file__).resolve().parents[2] / "shared" / "corpus"
    folder = Path(os.environ.get("OPCLOCK_CORPUS", default))
    if not folder.is_dir():
        pytest.skip("no corpus of real traces: set OPCLOCK_CORPUS")
    return folder
