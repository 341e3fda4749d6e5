import subprocess
import sysconfig
from pathlib import Path


def test_lit_suite(tmp_path):
    lit = Path(sysconfig.get_path("scripts"), "lit")
    command = [lit, "--succinct", "--verbose", f"--param=output={tmp_path}", Path(__file__).with_name("lit")]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
