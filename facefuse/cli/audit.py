"""The tool that checks a dataset."""

from typing import TYPE_CHECKING

import click

from facefuse.cli.options import common, common_options
from facefuse.errors import FacefuseError

if TYPE_CHECKING:
    from facefuse.experiment.audit import Audit, Finding

_TABLE, _SHEET = "audit.csv", "audit.png"
_MOST_OF_A_KIND = 8


@click.command()
@common_options
def audit() -> None:
    """Check a dataset for duplicates, wrong labels and bad scans.

    It writes audit.csv and a contact sheet to the output folder, and changes nothing else.

    \b
    Examples:
      facefuse audit -i scans
      facefuse audit -c my.yaml
    """
    from facefuse.cli.summaries import short_path
    from facefuse.cli.terminal import printable
    from facefuse.experiment.audit import Audit
    from facefuse.experiment.datasets import input_files, open_dataset
    from facefuse.io.tables import csv_bytes
    from facefuse.runtime.cache import Cache
    from facefuse.runtime.output import ASIDE, Output

    options = common()
    config = options.load()
    if config.dataset.path == config.output:
        raise FacefuseError(f"The output would mix with the scans in {config.output}. Choose another -o.")
    dataset = open_dataset(config)
    with options.workers() as workers, Output(config.output, input_files(config, dataset)) as output:
        output.check_free([_TABLE, _SHEET])
        found = Audit(config, dataset, Cache(config.cache_folder), workers)
        files = {_TABLE: csv_bytes(found.table())}
        if dataset.sources and found.findings:
            from facefuse.report.audit_sheet import audit_sheet

            files[_SHEET] = audit_sheet(found, workers)
        elif _SHEET in output.names(ASIDE):
            output.remove([_SHEET])
        for name, data in files.items():
            output.write(ASIDE, name, data)
    _print_findings(found)
    click.echo(printable(f"Wrote {' and '.join(str(short_path(config.output / name)) for name in files)}"))


def _print_findings(audit: "Audit") -> None:
    from facefuse.cli.terminal import printable, say
    from facefuse.experiment.audit import KINDS, LEAST_REPEATED_PEOPLE, LOW_QUALITY, SAME_PERSON, WRONG_LABEL

    dataset = audit.dataset
    origin = "synthetic faces" if dataset.synthetic else "scans" if dataset.sources else "samples"
    people = "1 person" if len(dataset.people) == 1 else f"{len(dataset.people):,} people"
    say(f"audit: {len(dataset.ids):,} {origin if len(dataset.ids) > 1 else origin[:-1]} of {people}", bold=True)
    for kind in KINDS:
        findings = [finding for finding in audit.findings if finding.kind == kind]
        if kind in (WRONG_LABEL, SAME_PERSON) and not audit.checks_labels:
            click.echo(f"{kind}: not checked, since that takes {LEAST_REPEATED_PEOPLE} people with two rows or more")
        elif kind != LOW_QUALITY:
            click.echo(f"{kind}: {len(findings):,}")
        elif dataset.sources:
            click.echo(f"{kind} (under {audit.quality_limit:.0f} of 100): {len(findings):,}")
        for finding in findings[:_MOST_OF_A_KIND]:
            click.echo(printable(f"  {_in_words(finding, audit)}"))
        if len(findings) > _MOST_OF_A_KIND:
            click.echo(f"  and {len(findings) - _MOST_OF_A_KIND:,} more")


def _in_words(finding: "Finding", audit: "Audit") -> str:
    from facefuse.experiment.audit import LOW_QUALITY, SAME_PERSON, WRONG_LABEL

    kind, scan, other, score, note = finding
    ids, subjects = audit.dataset.ids, audit.dataset.subjects
    if other is None:
        return f"{ids[scan]}: quality {score:.0f}" if kind == LOW_QUALITY else f"{ids[scan]}: {note}"
    if kind == WRONG_LABEL:
        return f"{ids[scan]} is labelled {subjects[scan]}, but is more like {subjects[other]} (score {score:.1f})"
    if kind == SAME_PERSON:
        return f"{subjects[scan]} and {subjects[other]} (score {score:.1f})"
    return f"{ids[scan]} is a copy of {ids[other]}" + (f", and {note}" if note else "")


COMMANDS = (audit,)
