from iceberg_cleanup.conftest import create  # noqa: F401
from iceberg_rest.conftest import on_disk  # noqa: F401
from managed_catalog.conftest import serve  # noqa: F401
from paimon_cleanup.conftest import table  # noqa: F401
