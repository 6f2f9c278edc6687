from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, suppress_health_check=HealthCheck)
settings.load_profile("seeded")

ROOT = Path(__file__).resolve().parent.parent


@pytest.fixture(scope="session", autouse=True)
def cache_folder(tmp_path_factory):
    """Keeps the verdicts of `validate` out of the real home."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("ASSEMBLER_CACHE_DIR", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="session")
def shared():
    """The folder of public recordings, which lives beside the repository."""
    folder = ROOT.parent / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("needs the public recordings in ../shared/data")
    return folder


@pytest.fixture(scope="session")
def hybrid():
    """The ready `rank` with its default model. Only a model that cannot be downloaded is a reason to skip."""
    from assembler import AssemblerError
    from assembler.embeddings import HybridRanker

    try:
        return HybridRanker()
    except AssemblerError as error:
        if not isinstance(error.__cause__, OSError):
            raise
        pytest.skip(str(error))
