import os
import subprocess
import sys

import pytest

import fedbridge


@pytest.mark.parametrize("name", fedbridge.__all__)
def test_each_public_name_is_imported_lazily(name):
    assert getattr(fedbridge, name) is not None


def test_an_unknown_name_raises_attribute_error():
    with pytest.raises(AttributeError, match="no attribute 'absent'"):
        _ = fedbridge.absent


def test_import_leaves_the_proxy_variables_unchanged():
    code = "import os, fedbridge; print(os.environ['NO_PROXY'], os.environ['no_proxy'])"
    environment = os.environ | {"NO_PROXY": ".example.org", "no_proxy": ".example.org"}

    output = subprocess.check_output([sys.executable, "-c", code], env=environment, text=True)

    assert output.split() == [".example.org", ".example.org"]
