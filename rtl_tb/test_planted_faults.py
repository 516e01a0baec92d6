"""The list of faults keeps up with the RTL, and the script believes only a real catch."""

import pytest

from rtl_tb.faults import FAULTS, OUTPUT, Fault
from rtl_tb.plant_faults import plant, planted
from rtl_tb.support import tools


@pytest.mark.parametrize("fault", FAULTS, ids=lambda fault: fault.name)
def test_each_fault_applies_and_names_a_test(fault):
    source = (tools.RTL / f"{fault.module}.sv").read_text()
    assert planted(fault, source) != source
    file, name = fault.test.partition("[")[0].split("::")
    assert f"def {name}(" in (tools.ROOT / file).read_text()


@pytest.mark.parametrize(
    ("test", "right", "wrong", "verdict"),
    [
        (OUTPUT, "absent", "", "no longer applies"),
        (OUTPUT, "endmodule", "", "does not compile"),
        (f"{OUTPUT}_renamed", "level4_q + 8'd128", "level4_q", "did not run"),
        (OUTPUT, "endmodule", "endmodule // harmless", "survives"),
    ],
    ids=["stale", "broken", "no_test", "harmless"],
)
def test_what_is_not_a_catch(test, right, wrong, verdict, capsys):
    tools.require("iverilog")
    assert plant([Fault("trial", test, "npu_output_stage", right, wrong)]) == 0
    assert verdict in capsys.readouterr().out
