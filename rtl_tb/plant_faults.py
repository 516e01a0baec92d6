"""Plants faults in a copy of the RTL, one at a time, and fails unless the benches catch each.

python -m rtl_tb.plant_faults [FAULT ...]
"""

import argparse
import os
import resource
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from xml.etree import ElementTree

from rtl_tb.faults import FAULTS
from rtl_tb.support import tools

_CPU_SECONDS = 900  # for each process of a test: a fault may make a loop in which simulated time stands still


class NotCaught(Exception):
    pass


def planted(fault, source):
    if (count := source.count(fault.right)) != 1:
        raise NotCaught(f"no longer applies: {fault.module} has {count} of {fault.right!r}")
    return source.replace(fault.right, fault.wrong)


def _limit_cpu():
    resource.setrlimit(resource.RLIMIT_CPU, (_CPU_SECONDS, _CPU_SECONDS))


def mismatch(test, rtl):
    """What the bench found in the RTL of that folder, or None. Any other way to fail shows nothing."""
    report = rtl / "report.xml"
    report.unlink(missing_ok=True)
    command = [sys.executable, "-m", "pytest", "-p", "no:cacheprovider", f"--junitxml={report}", f"rtl_tb/{test}"]
    environment = os.environ | {"NPUSIM_RTL": str(rtl), "SIM": "icarus", "COCOTB_MAX_FAILURES": "1"}
    run = subprocess.run(command, cwd=tools.ROOT.parent, env=environment, capture_output=True, preexec_fn=_limit_cpu)
    results = ElementTree.parse(report) if report.exists() else ElementTree.Element("none")
    if run.returncode == 0 and results.find(".//skipped") is None:
        return None
    message = "".join(failure.get("message") for failure in results.iter("failure"))
    if "SEED=" not in message or "stopped early" in message:
        raise NotCaught(f"{test} did not run to a verdict: {message or run.stdout.decode().strip()[-300:]}")
    return message.splitlines()[0].removeprefix("Failed: ")


def catch(fault, rtl):
    path = rtl / f"{fault.module}.sv"
    source = path.read_text()
    path.write_text(planted(fault, source))
    try:
        sources = [rtl / each.name for each in tools.sources("npu_top")]
        built = rtl.parent / "planted.vvp"  # not the null device, since Icarus changes the mode of its output
        build = subprocess.run(["iverilog", "-g2012", "-o", built, *sources], capture_output=True, text=True)
        if build.returncode:
            raise NotCaught(f"does not compile: {build.stderr.strip()}")
        if found := mismatch(fault.test, rtl):
            return found
        raise NotCaught(f"survives {fault.test}")
    finally:
        path.write_text(source)


def plant(faults):
    """Returns how many were caught. A test counts only if it passes on the RTL as it is."""
    caught, without_fault = 0, {}
    with tempfile.TemporaryDirectory() as folder:
        rtl = shutil.copytree(tools.RTL, Path(folder, "rtl"))
        for fault in faults:
            try:
                found = catch(fault, rtl)
                if fault.test not in without_fault:
                    without_fault[fault.test] = mismatch(fault.test, rtl)
                if without_fault[fault.test]:
                    raise NotCaught(f"{fault.test} fails without it too: {without_fault[fault.test]}")
            except NotCaught as problem:
                print(f"NOT CAUGHT  {fault.name}: {problem}", flush=True)
            else:
                print(f"caught      {fault.name}: {found}", flush=True)
                caught += 1
    return caught


def main():
    known = {fault.name: fault for fault in FAULTS}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0], epilog=f"faults: {', '.join(known)}")
    parser.add_argument("names", nargs="*", metavar="FAULT", help="all of them by default")
    names = parser.parse_args().names or list(known)
    if unknown := [name for name in names if name not in known]:
        parser.error(f"there is no fault named {unknown[0]}; --help lists them")
    if not shutil.which("iverilog"):
        sys.exit("iverilog is not installed. Run: make test-rtl")
    caught = plant([known[name] for name in names])
    print(f"{caught} of {len(names)} faults caught")
    return int(caught != len(names))


if __name__ == "__main__":
    sys.exit(main())
