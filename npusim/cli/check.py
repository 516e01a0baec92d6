import click

from npusim.cli.options import config_options, json_option
from npusim.cli.output import FINDING, print_fact, print_json, working
from npusim.config import Config
from npusim.support.text import notice_among, printable

_SHOWN = 50


@click.command("check")
@click.argument("file")
@json_option
@config_options("regions")
def command(file: str, as_json: bool, config: Config) -> None:
    """Find what in FILE would hang or corrupt real hardware, without running it.

    Each finding names the operations, their offsets and the remedy. The exit status is 1 if there is any.
    """
    with working(f"Checking {file}"):
        from npusim.debug.checks import check

        report = check(file, **config.said())
    if as_json:
        print_json(report.to_dict())
    else:
        notice, assumptions = notice_among(report.assumptions)
        if notice:
            print_fact("Note", notice)
        for finding in report.findings[:_SHOWN]:
            click.echo(printable(f"{finding.kind} {finding.place}".rstrip()))
            click.echo(f"  {printable(finding.message)}\n  Remedy: {printable(finding.remedy)}\n")
        print_fact("Checked", f"{report.npu}; streams: {report.streams}; operations and transfers: {report.operations}")
        for assumption in assumptions:
            print_fact("Assumed", assumption)
        more = f"; the first {_SHOWN} are above, and --json gives all" if len(report.findings) > _SHOWN else ""
        print_fact("Findings", f"{len(report.findings) or 'none'}{more}")
    if not report.ok:
        raise click.exceptions.Exit(FINDING)
