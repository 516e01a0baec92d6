"""The core is hardware: Verilator's lint finds nothing, and Yosys turns it into gates with no latch."""

import subprocess

import pytest

from rtl_tb.support import tools

# Down to gates, with memories left whole for RAM cells. The passes that optimise deeply take minutes, and are left out.
# techmap checks all its templates again after each new one, so the wide shifters go through it by themselves.
SYNTHESIS = (
    "hierarchy -check -top {top}; proc; opt_clean; wreduce; memory_collect; check -assert; "
    "opt_expr; opt_merge; opt_clean; techmap t:$shl; techmap t:$shr; techmap t:$shiftx; techmap; "
    "select -assert-none t:$_DLATCH* t:$_SR_*"
)

HOLDER = """module holder (input logic enable_i, input logic data_i, output logic data_o);
  {process} if (enable_i) data_o {assignment} data_i;
endmodule
"""


def run(program, *arguments):
    tools.require(program)
    finished = subprocess.run([program, *arguments], capture_output=True, text=True)
    return finished.returncode, finished.stdout + finished.stderr


def lint(top, sources):
    return run("verilator", "--lint-only", "-Wall", "--top-module", top, *sources)


def synthesise(top, sources):
    return run("yosys", "-q", "-f", "verilog -sv", "-p", SYNTHESIS.format(top=top), *sources)


def holder(folder, process, assignment):
    path = folder / "holder.sv"
    path.write_text(HOLDER.format(process=process, assignment=assignment))
    return [path]


def test_every_file_is_part_of_the_core():
    assert set(tools.sources("npu_top")) == set(tools.RTL.glob("*.sv"))


@pytest.mark.parametrize("check", [lint, synthesise])
def test_the_core_is_clean(check):
    status, messages = check("npu_top", tools.sources("npu_top"))
    assert status == 0, messages


@pytest.mark.parametrize("check", [lint, synthesise])
def test_a_latch_is_refused_where_a_flip_flop_passes(check, tmp_path):
    status, messages = check("holder", holder(tmp_path, "always_ff @(posedge enable_i)", "<="))
    assert status == 0, messages
    status, messages = check("holder", holder(tmp_path, "always @*", "="))
    assert status != 0 and "LATCH" in messages
