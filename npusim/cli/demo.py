from pathlib import Path

import click

from npudriver import files
from npusim.cli.options import config_options, simulator_for
from npusim.cli.output import TRACES, finding, print_fact, working
from npusim.cli.verify import agreement, require_passed
from npusim.config import Config

_MODEL, _TRACE, _TIMELINE = Path("build", "demo.tflite"), TRACES / "demo.json", TRACES / "demo.png"
_LAYERS = 5


@click.command("demo")
@config_options()
def command(config: Config) -> None:
    """Build a small network, compile and run it, check it against an interpreter, and write its trace and timeline.

    Leaves build/demo.tflite, traces/demo.json and traces/demo.png in the current folder.
    """
    from npusim.boards.placement import misfit_text
    from npusim.debug.verification.verifying import verify
    from npusim.demo.network import demo_network

    files.write_files({_MODEL: demo_network()})
    simulator = simulator_for(_MODEL, config)
    [image] = simulator.random_inputs()
    with working("Simulating. The first run also compiles the simulator's inner loops"):
        result = simulator.run([image])
        verification = verify(simulator, [[image]])
    result.write_trace(_TRACE)
    result.write_plot(_TIMELINE)
    click.echo(f"{result.summary(_LAYERS)}\n")

    require_passed(verification)
    print_fact("Checked", f"against {' and '.join(verification.interpreters)}: {agreement(verification)}")
    print_fact("Trace", f"{_TIMELINE}, and {_TRACE} for https://ui.perfetto.dev")
    print_fact("Next", f"npusim run {_MODEL} --board renesas-ra8p1")
    if result.overflows:
        finding(misfit_text(result.system.name, result.overflows))
