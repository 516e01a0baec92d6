import click

from npusim.cli.options import config_options, json_option, simulator_for
from npusim.cli.output import print_json, working, working_in_steps
from npusim.config import Config


@click.command("advise")
@click.argument("model")
@click.option("--limit", metavar="TEXT", help="Look for changes that meet a limit, such as '30 fps in 512 KiB'.")
@json_option
@config_options("regions", "source")
def command(model: str, limit: str | None, as_json: bool, config: Config) -> None:
    """Say what to change in MODEL, its compilation and its placement.

    Each change is compiled and simulated. A .tflite source model gets the most advice.
    """
    from npusim.explore.advice.reviewing import Review, findings_on
    from npusim.explore.advice.subject import Subject
    from npusim.explore.sweeps.limits import read_limits

    if limit is not None:
        read_limits(limit)  # refused now, not after a long run
    simulator = simulator_for(model, config)
    with working("Simulating"):
        subject = Subject(simulator, None, simulator.estimate())
    with working_in_steps("Trying changes") as show:
        review = Review(findings_on(subject, limit, show))
    if as_json:
        print_json(review.to_dict())
    else:
        click.echo(review.summary())
