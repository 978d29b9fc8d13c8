"""Each case carries its own RUN lines. `cargo test --test lit` runs them all.

The tools of LLVM 22 go by their plain names, and `%exits N COMMAND` expects exit status N.
Files under a folder named Inputs are not cases. LIT_FILTER=REGEX selects cases.
"""

import os
import subprocess

import lit.formats

# lit injects both.
suite, options = globals()["config"], globals()["lit_config"].params

suite.name = "blockmark"
suite.test_format = lit.formats.ShTest(execute_external=True)
suite.suffixes = [".c", ".cpp", ".ll", ".rs", ".s", ".test", ".yaml"]
suite.excludes = ["Inputs"]
suite.test_source_root = os.path.dirname(__file__)
suite.test_exec_root = options["scratch"]

llvm = subprocess.check_output(["llvm-config-22", "--bindir"], text=True).strip()
tools = [os.path.dirname(options["blockmark"]), llvm, os.environ["PATH"]]
suite.environment = {**os.environ, "PATH": os.pathsep.join(tools)}
suite.substitutions.append(("%exits", os.path.join(suite.test_source_root, "Inputs/exits")))
