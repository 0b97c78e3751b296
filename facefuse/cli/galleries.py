"""The tools that use the method on new scans."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from facefuse.cli.options import CHANCE, FILE, common, common_options, json_option, stacked
from facefuse.cli.scans import fail_if_unreadable
from facefuse.errors import FacefuseError

if TYPE_CHECKING:
    from facefuse.recognition.gallery import Gallery, Match

_GALLERY = click.option("-g", "--gallery", "path", required=True, type=FILE, help="The gallery file.")
_ASKING = stacked(
    click.argument("scans", metavar="SCAN...", nargs=-1, required=True, type=FILE),
    _GALLERY,
    click.option(
        "--far", type=CHANCE, default=0.01, metavar="F", help="The share of impostors that may be accepted. [0.01]"
    ),
    json_option,
    common_options,
)
_CANDIDATES = 5


@click.command()
@click.argument("scans", metavar="[SCAN]...", nargs=-1, type=FILE)
@_GALLERY
@click.option("--subject", help="Whom the SCANs are of. Without them, the dataset's people are enrolled.")
@click.option("--remove", multiple=True, metavar="SUBJECT", help="Remove a person, and all that was learnt from them.")
@click.option("--list", "listing", is_flag=True, help="List the people, and change nothing.")
@common_options
def enroll(scans: tuple[Path, ...], path: Path, subject: str | None, remove: tuple[str, ...], listing: bool) -> None:
    """Make a gallery of people, or change one.

    For research only: there is no liveness check, and the file holds biometric data.

    \b
    Examples:
      facefuse enroll -g people.gallery -i scans
      facefuse enroll -g people.gallery --subject s41 new.ply
      facefuse enroll -g people.gallery --remove s41
    """
    from facefuse.cli.terminal import print_table, say
    from facefuse.io.cells import clean_text
    from facefuse.recognition.gallery import Gallery
    from facefuse.runtime.locks import changing

    options = common()
    person = clean_text(subject or "")
    actions = [action for action in (scans, options.input, remove, listing) if action]
    if bool(scans) != bool(person) or len(actions) > 1:
        raise click.UsageError("Give one of: a dataset (-i or -c), --subject with its scans, --remove, or --list.")
    if listing:
        print_table("", ["subject", "scans"], Gallery.load(path).people.items())
        return
    with changing(path):
        if remove:
            gallery = Gallery.load(path).remove([clean_text(name) for name in remove])
        else:
            gallery = _added(path, person, scans)
        outlook = _outlook(gallery)
        gallery.save(path)
    synthetic = ", synthetic faces among them" if gallery.synthetic else ""
    say(f"{path} holds {len(gallery.subjects):,} scans of {len(gallery.people):,} people{synthetic}.\n{outlook}")


def _outlook(gallery: "Gallery") -> str:
    """How well `identify` should do, or why it cannot be used."""
    from facefuse.recognition.gallery import PlugInChangedError
    from facefuse.recognition.recognizer import TooFewPeopleError

    try:
        threshold = gallery.recognizer.threshold(0.01, len(gallery.people))
        missed = gallery.recognizer.expected_misses(threshold)
    except (TooFewPeopleError, PlugInChangedError) as error:
        return str(error)
    return f"At a FAR of 1 %, expect identify to name about {100 * (1 - missed):.0f} % of their new scans."


def _added(path: Path, subject: str, scans: tuple[Path, ...]) -> "Gallery":
    from facefuse.cli.terminal import say
    from facefuse.config.loading import load_config
    from facefuse.datasets.dataset import Dataset, ScanFile
    from facefuse.experiment.datasets import open_dataset
    from facefuse.recognition.gallery import PIPELINE, Gallery

    options = common()
    known = Gallery.load(path) if path.exists() else None
    config = options.load((known or Gallery(load_config("best"))).settings())
    if known and (changed := [key for key in PIPELINE if getattr(config, key) != getattr(known.config, key)]):
        raise FacefuseError(
            f"{path} was made with other '{changed[0]}' settings, which every scan in it must share. Drop them, "
            "or make a new gallery."
        )
    dataset = (
        Dataset("the scans given", [*map(str, scans)], [subject] * len(scans), [*map(ScanFile, scans)])
        if scans
        else open_dataset(config)
    )
    if known and config.dataset.synthetic and not scans and not known.synthetic:
        raise FacefuseError(f"Name the scans to add to {path}, with -i, -c or --subject.")
    with options.workers() as workers:
        gallery, left_out = (known or Gallery(config)).add(dataset, config.dataset, workers)
    for scan, reason in left_out:
        say(f"Left out {scan}: {reason}")
    for person in sorted({*dataset.people} - {*gallery.people}):
        say(f"{person} has no scan with a face, and is not enrolled.")
    return gallery


@click.command()
@_ASKING
def identify(scans: tuple[Path, ...], path: Path, far: float, as_json: bool) -> None:
    """Say who is in each scan, or that nobody matches.

    \b
    Example:
      facefuse identify -g people.gallery visitor.ply --json
    """

    def answer(match: "Match") -> tuple[dict[str, Any], str]:
        candidates = [{"subject": subject, "score": score} for subject, score in match.candidates[:_CANDIDATES]]
        return {"subject": match.subject, "candidates": candidates}, match.subject or "no match"

    _ask(path, scans, as_json, lambda gallery, scan, load_options: gallery.identify(scan, far, load_options), answer)


@click.command()
@click.argument("subject")
@_ASKING
def verify(subject: str, scans: tuple[Path, ...], path: Path, far: float, as_json: bool) -> None:
    """Accept or reject the claim that each scan is of SUBJECT.

    \b
    Example:
      facefuse verify -g people.gallery s07 visitor.ply --far 0.001
    """
    from facefuse.io.cells import clean_text

    def answer(match: "Match") -> tuple[dict[str, Any], str]:
        accepted = match.subject is not None
        score = match.candidates[0][1] if match.candidates else None
        return {"accepted": accepted, "score": score}, "accepted" if accepted else "rejected"

    claimed = clean_text(subject)
    _ask(
        path,
        scans,
        as_json,
        lambda gallery, scan, load_options: gallery.verify(claimed, scan, far, load_options),
        answer,
    )


def _ask(
    path: Path,
    scans: tuple[Path, ...],
    as_json: bool,
    match: Callable[["Gallery", Path, Any], "Match"],
    answer: Callable[["Match"], tuple[dict[str, Any], str]],
) -> None:
    from facefuse.cli.terminal import print_json, printable
    from facefuse.faces.processing import announce_compiling
    from facefuse.recognition.gallery import Gallery

    options = common()
    gallery = Gallery.load(path)
    statuses = []
    load_options = options.load(gallery.settings()).dataset
    announce_compiling()
    for scan in scans:
        found = match(gallery, scan, load_options)
        facts, verdict = answer(found)
        statuses.append((str(scan), found.status))
        if as_json:
            print_json({"path": str(scan), "status": found.status, **facts, "threshold": found.threshold})
        elif found.candidates:
            click.echo(
                printable(f"{scan}: {verdict} (score {found.candidates[0][1]:.2f}, threshold {found.threshold:.2f})")
            )
        else:
            click.echo(printable(f"{scan}: refused, {found.status}"))
    fail_if_unreadable(statuses)


COMMANDS = enroll, identify, verify
