import subprocess
import sys

import psutil
from support.demo_process import has_ended, wait_until

PARENT_CODE = """
from fedbridge.runtime.children import ChildProcess

child = ChildProcess("sleeper:main")
child.receive_message()
print(child.process.pid, flush=True)
child.receive_message()
"""


def test_a_child_exits_when_its_parent_is_killed(tmp_path, monkeypatch):
    (tmp_path / "sleeper.py").write_text("import time\ndef main(pipe):\n    pipe.send('up')\n    time.sleep(600)")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    parent = subprocess.Popen([sys.executable, "-c", PARENT_CODE], stdout=subprocess.PIPE, stderr=subprocess.PIPE)
    child = psutil.Process(int(parent.stdout.readline()))

    parent.kill()

    parent.communicate(timeout=30)
    assert wait_until(lambda: has_ended(child), timeout=30)  # It closes its pipes shortly before it exits.
