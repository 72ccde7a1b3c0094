import pytest
from support.damage import truncate_file, zero_file

from fedbridge.errors import FedBridgeError, InputError
from fedbridge.runtime.database import Database

MIGRATIONS = ["CREATE TABLE t (a)", "ALTER TABLE t ADD b DEFAULT 2"]


def test_a_database_migrates_forward_and_rejects_a_newer_schema(tmp_path):
    path = tmp_path / "test.sqlite"
    Database(path, MIGRATIONS[:1]).execute_sql("INSERT INTO t VALUES (1)")

    assert tuple(Database(path, MIGRATIONS).fetch_row("SELECT * FROM t")) == (1, 2)
    with pytest.raises(InputError, match="newer FedBridge"):
        Database(path, MIGRATIONS[:1])


def test_a_failed_transaction_is_rolled_back(tmp_path):
    database = Database(tmp_path / "test.sqlite", MIGRATIONS[:1])

    with pytest.raises(ZeroDivisionError), database.open_transaction():
        database.execute_sql("INSERT INTO t VALUES (1)")
        raise ZeroDivisionError
    assert database.execute_sql("SELECT * FROM t") == []


@pytest.mark.parametrize("damage_file", [truncate_file, zero_file, lambda path: zero_file(path, kept_bytes=20_000)])
def test_damaged_database_is_named(tmp_path, damage_file):
    database = Database(path := tmp_path / "test.sqlite", MIGRATIONS[:1])
    database.execute_sql("INSERT INTO t SELECT randomblob(2000) FROM json_each(?)", str(list(range(40))))
    database.close()
    damage_file(path)

    with pytest.raises(FedBridgeError, match=f"{path} is damaged"):
        Database(path, MIGRATIONS[:1]).execute_sql("SELECT * FROM t")
