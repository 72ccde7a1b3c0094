import json
import subprocess
import sys


def test_an_uncaught_exception_is_logged_without_its_message():
    code = "from fedbridge.runtime import logs; logs.configure_logging(); int('sec' + 'ret')"

    output = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stderr

    assert json.loads(output)["error"].endswith("ValueError")
    assert "secret" not in output
