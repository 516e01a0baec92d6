"""The RTL's commands and registers are those of npudriver.isa: every constant and every field, matched by name."""

import re

import pytest

from npudriver.isa import commands, pmu, registers
from npudriver.isa.fields import Layout
from npudriver.isa.u55 import COMMANDS
from npudriver.npus import npu_named
from rtl_tb.support import structs, tools
from rtl_tb.support.subset import in_subset, probes

PMU = pmu.pmu_of(npu_named("ethos-u55-32"))
PMU_REGISTERS = ("PMCR", "PMCNTENSET", "PMCNTENCLR", "PMCCNTR", "PMCCNTR_CFG")
CONSTANT = re.compile(
    r"localparam (?:int|logic(?: \[\d+:0\])?) (?P<name>\w+) = (?:\d+'(?P<base>[hd]))?(?P<digits>\w+);"
)
FIELDS_NAMED_BY_KEYWORDS = {"is_signed": "signed", "function_code": "function"}


def camel_case(name):
    return "".join(word.capitalize() for word in name.split("_"))


def code_of(package):
    return tools.code_of(tools.RTL / f"{package}.sv")


def constants_of(package):
    found = CONSTANT.finditer(code_of(package))
    return {each["name"]: int(each["digits"], 16 if each["base"] == "h" else 10) for each in found}


def layouts_in(module):
    """With those of a numbered register, such as BASEP0."""
    groups = (value if isinstance(value, tuple) else (value,) for value in vars(module).values())
    return [each for group in groups for each in group if isinstance(each, Layout)]


def command_constants():
    values = {"HAS_PAYLOAD": commands.HAS_PAYLOAD}
    for command in COMMANDS.by_code.values():
        values[command.name] = command.code
        for field in command.fields:
            values |= {f"{field.name}_{meaning}": code for code, meaning in field.meanings.items()}
    return values


def register_constants():
    values = {register.name: register.offset for register in layouts_in(registers)}
    values |= {name: PMU.offset(name) for name in PMU_REGISTERS}
    values |= {f"{name}0": PMU.offset(name, 0) for name in ("PMEVCNTR", "PMEVTYPER")}
    return values | PMU.events | {"CYCLE_COUNTER_BIT": pmu.CYCLE_COUNTER_BIT}


CONSTANTS = {"npu_isa_pkg": command_constants(), "npu_registers_pkg": register_constants()}
LAYOUTS = {each.name: each for each in (*COMMANDS.by_code.values(), *layouts_in(registers), *layouts_in(pmu))}
STRUCTS = [struct["name"] for package in CONSTANTS for struct in structs.STRUCT.finditer(code_of(package))]


@pytest.mark.parametrize("package", CONSTANTS)
def test_a_package_holds_nothing_that_these_tests_cannot_read(package):
    rest = structs.STRUCT.sub("", CONSTANT.sub("", code_of(package)))
    assert rest.split() == ["package", f"{package};", "endpackage"]


@pytest.mark.parametrize("package", CONSTANTS)
def test_each_constant_has_the_value_of_its_name_in_python(package):
    rtl = constants_of(package)
    python = {camel_case(name): value for name, value in CONSTANTS[package].items()}
    assert rtl == {name: python.get(name, "not in npudriver.isa") for name in rtl}


def test_the_rtl_names_the_commands_of_the_subset_and_no_others():
    named = {name for name in constants_of("npu_isa_pkg") if name.startswith(("Op", "Set"))}
    assert named == {camel_case(probe.command.name) for probe in probes() if in_subset(probe)}


@pytest.mark.parametrize("struct", STRUCTS)
def test_each_field_lies_where_python_has_it(struct):
    name = struct.removesuffix("_t").upper()
    layout = LAYOUTS.get(name) or LAYOUTS[f"{name}0"]
    rtl = {
        FIELDS_NAMED_BY_KEYWORDS.get(member.name, member.name): (member.low_bit, member.width)
        for member in structs.members(struct)
        if not member.name.startswith("reserved")
    }
    python = {field.name: (field.low_bit, field.width) for field in layout.fields}
    assert rtl == {name: python.get(name, f"not in {layout.name}") for name in rtl}
