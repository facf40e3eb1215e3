import os
import shutil
from contextlib import closing

import pytest
from filelock import FileLock
from hypothesis import HealthCheck, settings
from sqlalchemy import make_url
from xdist import is_xdist_worker

from foodsignal.classifier.model import Model
from foodsignal.settings import ENV_PREFIX, Settings
from foodsignal.storage.migrate import open_database
from foodsignal_trainer.training import TrainingConfig, train_bundle
from tests.support.comments import make_examples
from tests.support.encoders import get_tiny_encoder_options, save_tiny_encoder
from tests.support.in_process_cli import InProcessCli
from tests.support.mock_receivers import Receiver
from tests.support.proxy import Proxy
from tests.support.system import (
    ROOT,
    URL_SETTING_NAMES,
    Cli,
    System,
    create_postgres_database,
    ensure_servers,
)
from tests.support.timeline import Timeline

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    max_examples=60,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")

# In about descending order of duration.
_SLOWEST_FILES = (
    "faults/test_faults.py",
    "streamer/test_worker.py",
    "test_package.py",
    "faults/test_malformed_input.py",
    "test_docs.py",
    "trainer/test_refresh_live.py",
    "console/web/test_browser.py",
    "trainer/test_training.py",
    "faults/test_secured_servers.py",
    "core/classifier/test_default_model.py",
    "trainer/test_refresh.py",
    "test_deployment.py",
)

_SERVER_URL_VARIABLES = {ENV_PREFIX + name.upper() for name in URL_SETTING_NAMES}
# The developer's own settings must not affect the tests.
for variable in os.environ.keys() - _SERVER_URL_VARIABLES:
    if variable.startswith(ENV_PREFIX):
        del os.environ[variable]


@pytest.fixture(scope="session")
def servers():
    with ensure_servers() as urls:
        yield urls


@pytest.fixture(scope="session")
def postgres_template(servers):
    """Migrate once, because copying a database is several times faster than migrating one."""
    with create_postgres_database(servers["database_url"]) as url:
        open_database(Settings(database_url=url)).engine.dispose()
        yield make_url(url).database


@pytest.fixture(scope="session")
def sqlite_template(tmp_path_factory):
    template_settings = Settings(home=tmp_path_factory.mktemp("template"), database_url=None)
    open_database(template_settings).engine.dispose()
    return template_settings.home


@pytest.fixture
def postgres_url(request, servers):
    """Yield the URL of a new database, which has tables only if a fixture would migrate it."""
    needs_tables = {"database", "system"}.intersection(request.fixturenames)
    template = request.getfixturevalue("postgres_template") if needs_tables else "template1"
    with create_postgres_database(servers["database_url"], template) as url:
        yield url


@pytest.fixture(params=["sqlite", "postgres"])
def store_settings(request, tmp_path):
    url = request.getfixturevalue("postgres_url") if request.param == "postgres" else None
    return Settings(home=tmp_path / "home", database_url=url, kafka_url=None, redis_url=None)


@pytest.fixture
def database(store_settings, sqlite_template):
    if store_settings.database_url is None:
        shutil.copytree(sqlite_template, store_settings.home, dirs_exist_ok=True)
    database = open_database(store_settings)
    yield database
    database.engine.dispose()


@pytest.fixture(scope="session")
def small_bundle(tmp_path_factory):
    """Train a linear model on the comments in `support.comments`, so that verdicts are known."""
    directory = tmp_path_factory.mktemp("bundles") / "linear"
    train_bundle(make_examples(400), TrainingConfig()).save(directory)
    return directory


@pytest.fixture(scope="session")
def model(small_bundle):
    return Model.load(small_bundle)


@pytest.fixture(scope="session")
def tiny_encoder(tmp_path_factory):
    return save_tiny_encoder(tmp_path_factory.mktemp("encoder"))


@pytest.fixture(scope="session")
def encoder_bundle(request, tmp_path_factory):
    """Train a tiny encoder once for all xdist workers, whose directories share a parent."""
    root = tmp_path_factory.getbasetemp()
    directory = (root.parent if is_xdist_worker(request) else root) / "encoder-bundle"
    with FileLock(directory.with_suffix(".lock")):
        if not directory.exists():
            options = get_tiny_encoder_options(request.getfixturevalue("tiny_encoder"))
            config = TrainingConfig("encoder", options=options)
            train_bundle(make_examples(400), config).save(directory)
    return directory


@pytest.fixture
def cli(tmp_path, small_bundle):
    with closing(Cli(tmp_path, model=small_bundle)) as cli:
        yield cli


@pytest.fixture
def system(tmp_path, servers, postgres_url, small_bundle):
    urls = servers | {"database_url": postgres_url}
    with closing(System(tmp_path, urls, model=small_bundle)) as system:
        yield system


@pytest.fixture
def commands(cli):
    """Return an `InProcessCli` that uses SQLite."""
    return InProcessCli(cli)


@pytest.fixture
def system_commands(system):
    """Return an `InProcessCli` that uses the Postgres, Kafka and Redis of `system`."""
    return InProcessCli(system)


@pytest.fixture
def proxy():
    proxies = []

    def create_proxy(url):
        proxies.append(Proxy(url))
        return proxies[-1]

    yield create_proxy
    for started_proxy in proxies:
        started_proxy.close()


@pytest.fixture
def timeline(store_settings, database):
    return Timeline(store_settings, database)


@pytest.fixture
def receiver():
    with closing(Receiver()) as server:
        yield server


def pytest_collection_modifyitems(items):
    """Start the slowest files first, so that no xdist worker is left to finish one alone."""
    ranks = {ROOT / "tests" / path: rank for rank, path in enumerate(_SLOWEST_FILES)}
    items.sort(key=lambda item: ranks.get(item.path, len(ranks)))
