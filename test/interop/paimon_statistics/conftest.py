from paimon.conftest import table

__all__ = ["table"]
