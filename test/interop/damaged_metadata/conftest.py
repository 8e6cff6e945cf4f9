from iceberg_cleanup.conftest import create  # noqa: F401
from paimon_cleanup.conftest import table  # noqa: F401
