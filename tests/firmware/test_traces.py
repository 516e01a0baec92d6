"""A firmware's inferences in one trace and one report."""

import html
import re
import shlex
import subprocess
import sys

import pytest

from npusim import Result, Simulator, write_bundle
from npusim.firmware import journal
from tests.firmware.building import RUN_LOADED
from tests.models.whole import float_sandwich
from tests.views.perfetto import query

pytestmark = pytest.mark.slow
# Each turn of its loop is two instructions.
BUSY = 'APART void busy(uint32_t turns) { __asm volatile("1: subs %0, #1; bne 1b" : "+r"(turns) : : "cc"); }'


def layer_names(result):
    return [layer.name for layer in result.layers]


def test_each_inference_is_a_stretch_with_the_operations_of_a_run(firmware, kit, boot, demo_model):
    image = firmware("infer(); busy(1000); infer(); busy(30000000); infer();", BUSY)
    assert boot(image, "--trace", "--source", demo_model).status == 0
    alone = Simulator(kit().model, source=demo_model, system="corstone-unset").estimate()
    traced = Result.read_trace("traces/firmware0.json")
    assert (traced.cycles, layer_names(traced)) == (3 * alone.cycles, layer_names(alone))
    assert [op.name for op in traced.ops] == [op.name for op in alone.ops] * 3
    assert traced.counters == {event: 3 * count for event, count in alone.counters.items()}

    instructions = "EXTRACT_ARG(arg_set_id, 'args.cpu_instructions')"
    rows = query(
        "traces/firmware0.json",
        inferences=("name, ts, dur", "slice WHERE category = 'inference'"),
        between=(f"name, {instructions}, EXTRACT_ARG(arg_set_id, 'args.note')", "slice WHERE category = 'firmware'"),
        busy=("EXTRACT_ARG(arg_set_id, 'args.sampled_functions.busy')", "slice WHERE name = 'CPU before inference 3'"),
    )
    nanoseconds = 2 * alone.cycles
    assert rows["inferences"] == [[f"inference {n + 1}: model", n * nanoseconds, nanoseconds] for n in range(3)]
    names, counts, notes = zip(*rows["between"], strict=True)
    assert names == (*(f"CPU before inference {n}" for n in (1, 2, 3)), "CPU after inference 3")
    assert abs(counts[2] - counts[1] - 2 * (30_000_000 - 1000)) < 20
    assert set(notes) == {"instructions are not cycles"}
    assert 0 < rows["busy"][0][0] <= counts[2]


def test_a_loaded_model_has_its_files_name_and_the_names_beside_it(firmware, boot, demo_model, tmp_path):
    write_bundle(demo_model, tmp_path / "bundle", npu="u55-128")
    size = (tmp_path / "bundle/cmdstream.bin").stat().st_size - 32
    job = f"(npu_job){{(void *)0x90000020, {size}, {{(void *)0x91000000, (void *)0x31100000}}}}"
    image = firmware(f"npu_init(); npu_start(&{job}); return !npu_poll_until_done();")
    data = ["--data", "bundle/cmdstream.bin@0x90000000", "--data", "bundle/constants.bin@0x91000000"]
    finished = boot(image, *data, "--trace-file", "trace.json")
    assert (finished.status, "inference 1: cmdstream.bin" in finished.err) == (0, True)
    assert layer_names(Result.read_trace("trace.json")) == layer_names(Simulator(demo_model).estimate())


def test_a_model_that_semihosting_reads_has_its_files_name(firmware, kit, boot):
    code = f'fread((void *)0x90000000, 1, 1 << 20, fopen("model_vela.tflite", "rb")); {RUN_LOADED}'
    finished = boot(firmware(code, semihosted=True), "--semihosting-folder", kit().folder)
    assert (finished.status, "inference 1: model_vela.tflite" in finished.err) == (0, True)


def test_the_streams_of_one_model_make_one_inference(firmware, boot, tmp_path):
    (tmp_path / "two.tflite").write_bytes(float_sandwich())
    vela = [sys.executable, "-m", "ethosu.vela", "two.tflite", "--accelerator-config", "ethos-u55-128"]
    subprocess.run([*vela, "--output-dir", "."], cwd=tmp_path, check=True, capture_output=True)
    compiled, simulator = (tmp_path / "two_vela.tflite").read_bytes(), Simulator(tmp_path / "two_vela.tflite")
    jobs = ""
    for node in simulator.program.npu_nodes:
        stream, weights = node.payload.stream, simulator.program.memories[node.regions[0].memory].data
        places = [f"(void *){0x90000000 + compiled.index(part)}" for part in (stream, weights)]
        jobs += f"npu_start(&(npu_job){{{places[0]}, {len(stream)}, {{{places[1]}, arena}}}}); npu_poll_until_done();"
    image = firmware(f"npu_init(); for (int turn = 0; turn < 2; turn++) {{ {jobs} }}")
    finished = boot(image, "--data", "two_vela.tflite@0x90000000")
    cycles = simulator.with_system("corstone-unset").estimate().cycles
    assert re.findall(r"inference (\d): two_vela.tflite +([\d,]+) cycles in (\d) streams", finished.err) == [
        (number, f"{cycles:,}", "2") for number in "12"
    ]


def test_another_models_source_is_said_to_give_no_names(kit, boot, tmp_path):
    (tmp_path / "other.tflite").write_bytes(float_sandwich())
    finished = boot(kit().example, "--source", "other.tflite")
    assert "other.tflite gave no names: other.tflite is not the source of this file" in finished.err


def test_the_report_lists_the_stretches_as_text_and_its_command_repeats_the_run(firmware, kit, boot, npusim, tmp_path):
    name = "<b>&m.tflite"
    (tmp_path / name).write_bytes(kit().model.read_bytes())
    image = firmware(f"{RUN_LOADED} {RUN_LOADED}")
    finished = boot(image, "--data", f"{name}@0x90000000", "--set", "ext.read_latency=99", "--report", "r.html")
    page = (tmp_path / "r.html").read_text()
    section = re.search(r'(?s)<section id="inferences">.*?</section>', page)[0]
    assert name not in page
    assert f"inference 2: {name}" in html.unescape(section)
    assert "instructions, which are not cycles" in section
    command = html.unescape(re.search(r'<pre id="command">npusim (.*?)</pre>', page)[1])
    again = npusim(*shlex.split(command))
    totals = re.search(r"2 inferences on .* cycles, and", finished.err)[0]
    assert totals in again.err


def test_firmware_with_no_inference_has_a_trace_and_a_report(firmware, boot, npusim, tmp_path):
    assert boot(firmware("busy(1000);", BUSY), "--trace-file", "t.json", "--report", "r.html").status == 0
    assert "CPU, with no inference" in (tmp_path / "r.html").read_text()
    assert Result.read_trace("t.json").cycles == 0


def test_a_trace_that_is_full_says_so(firmware, boot, monkeypatch):
    monkeypatch.setattr(journal, "MOST_STEPS", 1)
    finished = boot(firmware("infer(); infer();"), "--trace-file", "t.json")
    assert "2 inferences" in finished.err
    assert "the trace is full" in " ".join(Result.read_trace("t.json").assumptions)
