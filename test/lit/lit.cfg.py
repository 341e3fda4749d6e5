import os
import sysconfig
import tempfile

import lit.formats

config.name = "ptoas"
config.suffixes = [".pto"]
config.test_format = lit.formats.ShTest()
config.test_source_root = os.path.dirname(__file__)
config.test_exec_root = lit_config.params.get("output") or tempfile.mkdtemp(prefix="ptoas-lit-")

# `ptoas` and `filecheck` come from the environment that runs lit, whether or not it is activated.
config.environment["PATH"] = os.pathsep.join((sysconfig.get_path("scripts"), os.environ["PATH"]))
config.environment["PYTHONWARNINGS"] = "error"
if "PYTHONPATH" in os.environ:
    config.environment["PYTHONPATH"] = os.environ["PYTHONPATH"]
