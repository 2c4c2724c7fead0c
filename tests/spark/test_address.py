"""What executors are told of the driver's catalog. No cluster is needed."""

import pytest

import calve as package
from calve.spark import Address


@pytest.mark.parametrize(
    "url",
    [
        "postgresql://me:hush@127.0.0.1/db",
        "jdbc:postgresql://me:hush@127.0.0.1/db",
        "jdbc:postgresql://127.0.0.1/db?password=hush",
        *(f"postgresql+psycopg2://me:hush{mark}hush@127.0.0.1/db" for mark in "/#?@["),
        "https://hush@127.0.0.1/",
    ],
)
@pytest.mark.parametrize("key", ["URI", "warehouse", "s3.endpoint", None])
def test_no_secret_in_a_url_is_passed_on_or_shown(url, key):
    with pytest.raises(package.UsageError, match="may hold a secret") as refusal:
        Address.of(None if key else url, None, key and {key: url})
    assert "hush" not in str(refusal.value)


@pytest.mark.parametrize(
    "url", ["postgresql://me@127.0.0.1:5432/db", "http://[::1]:8181/api", "sqlite:////data/a@b/catalog.db"]
)
def test_a_url_with_no_secret_is_passed_on_alone(url):
    assert Address.of(None, None, {"uri": url, "token": "hush"}).settings == {"uri": url}
