"""The tools that use the method on new scans."""

import logging
import math
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from facefuse.cli.options import FILE, common, common_options, far_option, json_option, stacked
from facefuse.cli.pictures import picture_options, with_pictures
from facefuse.cli.scans import fail_if_unreadable
from facefuse.errors import FacefuseError

if TYPE_CHECKING:
    from facefuse.datasets.dataset import ScanFile
    from facefuse.recognition.gallery import Gallery, Match

log = logging.getLogger(__name__)
_GALLERY = click.option("-g", "--gallery", "path", required=True, type=FILE, help="The gallery file.")
_ASKING = stacked(
    click.argument("scans", metavar="SCAN...", nargs=-1, required=True, type=FILE),
    _GALLERY,
    picture_options,
    far_option,
    json_option,
    common_options,
)
_CANDIDATES = 5
Pictures = dict[str, tuple[str, ...]]  # the values of `picture_options`


@click.command()
@click.argument("scans", metavar="[SCAN]...", nargs=-1, type=FILE)
@_GALLERY
@click.option("--subject", help="Whom the SCANs are of. Without them, the dataset's people are enrolled.")
@picture_options
@click.option("--remove", multiple=True, metavar="SUBJECT", help="Remove a person, and all that was learnt from them.")
@click.option("--model", type=FILE, help="Start the gallery with this model. [the built-in one]")
@click.option("--relearn", is_flag=True, help="Learn a gallery's own model again, from all who are enrolled now.")
@click.option("--list", "listing", is_flag=True, help="List the people, and change nothing.")
@common_options
def enroll(
    scans: tuple[Path, ...],
    path: Path,
    subject: str | None,
    remove: tuple[str, ...],
    model: Path | None,
    relearn: bool,
    listing: bool,
    **pictures: tuple[str, ...],
) -> None:
    """Make a gallery of people, or change one.

    For research only: there is no liveness check, and the file holds biometric data.

    \b
    Examples:
      facefuse enroll -g people.gallery -i scans
      facefuse enroll -g people.gallery --model my.model
      facefuse enroll -g people.gallery --subject s41 new.ply
      facefuse enroll -g people.gallery --remove s41
    """
    from facefuse.cli.terminal import print_table, say
    from facefuse.io.cells import clean_text
    from facefuse.recognition.gallery import Gallery
    from facefuse.runtime.locks import changing

    options = common()
    person = clean_text(subject or "")
    actions = [action for action in (scans, options.input, remove, relearn, listing) if action]
    if bool(scans) != bool(person) or len(actions) > 1 or (model and (remove or relearn or listing)):
        raise click.UsageError(
            "Give one of: a dataset (-i or -c), --subject with its scans, --remove, --relearn or --list."
        )
    if any(pictures.values()) and not scans:
        raise click.UsageError("--colour and --ir go with --subject and its scans. A manifest has columns for them.")
    if listing:
        print_table("", ["subject", "scans"], Gallery.load(path, read_only=True).people.items())
        return
    with changing(path):
        before = Gallery.load(path) if remove or relearn or path.exists() else None
        if before and remove:
            gallery = before.remove([clean_text(name) for name in remove])
        elif before and relearn:
            _check_learns(before, path)
            gallery = before.relearnt()
        else:
            gallery = _added(before, path, model, person, scans, pictures)
        notes = [_about_model(gallery, is_new=not before or gallery.model is not before.model), _outlook(gallery)]
        gallery.save(path)
    synthetic = ", synthetic faces among them" if gallery.synthetic else ""
    held, people = len(gallery.scans.subjects), len(gallery.people)
    scans_of = "1 scan of" if held == 1 else f"{held:,} scans of"
    say(f"{path} holds {scans_of} {people:,} {'person' if people == 1 else 'people'}{synthetic}.")
    say(" ".join(note for note in notes if note))


def _check_learns(gallery: "Gallery", path: Path) -> None:
    if gallery.model_source != "own":
        kind = "the built-in face model" if gallery.model_source == "built-in" else "a supplied model"
        raise FacefuseError(
            f"{path} uses {kind}, and keeps no images that --relearn could learn from. Make a model with "
            "'facefuse train', and enrol the scans in a new gallery with --model."
        )


def _about_model(gallery: "Gallery", is_new: bool) -> str:
    """Where the model comes from, which decides what is left of a person who is removed."""
    if gallery.model_source == "supplied":
        return "Its model was supplied, and stays as it is: whatever that learnt from a person outlasts their removal."
    if gallery.learnt_from:
        verb = "has just been" if is_new else "was"
        about = f"Its model {verb} learnt from {len(gallery.learnt_from):,} of these people, and from nobody else."
        if unused := gallery.unused_sets():
            about += (
                f" It goes without {', '.join(unused)}: once enough people have those pictures, --relearn adds them."
            )
        return about
    return "It uses the built-in face model, which learns nothing from them." if gallery.model else ""


def _outlook(gallery: "Gallery") -> str:
    """How well `identify` should do, where that is known, or why it cannot be used."""
    from facefuse.recognition.gallery import TooFewPeopleError
    from facefuse.recognition.provenance import PlugInChangedError

    try:
        named = gallery.expected_naming_rate(0.01)
    except (TooFewPeopleError, PlugInChangedError) as error:
        return str(error)
    if math.isnan(named) or gallery.model_source == "supplied":
        return ""
    return f"At a FAR of 1 %, expect identify to name about {100 * named:.0f} % of their new scans."


def _added(
    known: "Gallery | None", path: Path, model: Path | None, subject: str, scans: tuple[Path, ...], pictures: Pictures
) -> "Gallery":
    from facefuse.cli.terminal import say
    from facefuse.config.layers import Change
    from facefuse.config.loading import load_config
    from facefuse.config.schema import PIPELINE
    from facefuse.datasets.dataset import Dataset
    from facefuse.experiment.datasets import open_dataset
    from facefuse.geometry.quality import POOR_QUALITY
    from facefuse.recognition.gallery import Gallery
    from facefuse.recognition.provenance import pipeline_settings

    options = common()
    base = known.settings() if known else pipeline_settings(load_config("best"))
    config = options.load(base, [Change("model", str(model), "--model")] if model else [])
    if known and config.model and not known.has_model(config.model):
        raise FacefuseError(
            f"{path} was started with another model, which every scan in it must share. Make a new gallery."
        )
    if known and (changed := [key for key in PIPELINE if getattr(config, key) != getattr(known.config, key)]):
        raise FacefuseError(
            f"{path} was made with other '{changed[0]}' settings, which every scan in it must share. Drop them, "
            "or make a new gallery."
        )
    gallery = known or Gallery.start(config)
    if config.dataset.synthetic and not scans:
        if config.model and not known:
            return gallery
        if known and not known.synthetic:
            raise FacefuseError(f"Name the scans to add to {path}, with -i, -c or --subject.")
    if scans:
        sources = with_pictures(scans, gallery.config, **pictures)
        dataset = Dataset("the scans given", [*map(str, scans)], [subject] * len(scans), [*sources])
    else:
        dataset = open_dataset(config)
    with options.workers() as workers:
        gallery, left_out, qualities = gallery.add(dataset, config.dataset, workers)
    for scan, reason in left_out:
        say(f"Left out {scan}: {reason}")
    for scan, quality in qualities.items():
        if quality < POOR_QUALITY:
            say(f"{scan} is a poor scan (quality {quality:.0f} of 100). It is enrolled, but a better one would help.")
    for person in sorted({*dataset.people} - {*gallery.people}):
        say(f"{person} has no scan with a face, and is not enrolled.")
    return gallery


@click.command()
@_ASKING
def identify(scans: tuple[Path, ...], path: Path, far: float, as_json: bool, **pictures: tuple[str, ...]) -> None:
    """Say who is in each scan, or that nobody matches.

    \b
    Example:
      facefuse identify -g people.gallery visitor.ply --json
    """

    def answer(match: "Match") -> tuple[dict[str, Any], str]:
        candidates = [{"subject": subject, "score": score} for subject, score in match.candidates[:_CANDIDATES]]
        return {"subject": match.subject, "candidates": candidates}, match.subject or "no match"

    _ask(path, scans, pictures, as_json, lambda gallery, scan, reading: gallery.identify(scan, far, reading), answer)


@click.command()
@click.argument("subject")
@_ASKING
def verify(
    subject: str, scans: tuple[Path, ...], path: Path, far: float, as_json: bool, **pictures: tuple[str, ...]
) -> None:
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
        pictures,
        as_json,
        lambda gallery, scan, reading: gallery.verify(claimed, scan, far, reading),
        answer,
    )


def _ask(
    path: Path,
    scans: tuple[Path, ...],
    pictures: Pictures,
    as_json: bool,
    match: Callable[["Gallery", "ScanFile", Any], "Match"],
    answer: Callable[["Match"], tuple[dict[str, Any], str]],
) -> None:
    from facefuse.cli.terminal import print_json, printable
    from facefuse.faces.processing import announce_compiling
    from facefuse.recognition.gallery import Gallery

    options = common()
    gallery = Gallery.load(path, read_only=True)
    if gallery.model is None and gallery.can_learn:
        log.info("%s holds no model, so one is learnt first. 'facefuse enroll --relearn' would save it.", path)
    sources = with_pictures(scans, (gallery.model or gallery).config, **pictures)
    reading, statuses = options.load(gallery.settings()).dataset, []
    announce_compiling()
    for scan, source in zip(scans, sources, strict=True):
        found = match(gallery, source, reading)
        facts, verdict = answer(found)
        statuses.append((str(scan), found.status))
        if as_json:
            print_json({"path": str(scan), "status": found.status, **facts, "threshold": found.threshold})
        elif found.candidates:
            click.echo(
                printable(f"{scan}: {verdict} (score {found.candidates[0][1]:.2f}, threshold {found.threshold:.2f})")
            )
        else:
            click.echo(printable(f"{scan}: refused, {found.status}. {found.reason}".strip()))
    fail_if_unreadable(statuses)


COMMANDS = enroll, identify, verify
