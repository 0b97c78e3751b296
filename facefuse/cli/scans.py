"""The tools that look at scans, or make them."""

from functools import partial
from pathlib import Path
from typing import Any

import click

from facefuse.cli.options import FILE, common, common_options, json_option
from facefuse.errors import FacefuseError


@click.command()
@click.argument("folder", type=FILE, default=".")
@common_options
def init(folder: Path) -> None:
    """Look at a folder of scans, and write a facefuse.yaml for it.

    \b
    Examples:
      facefuse init my-scans
      facefuse init depth-maps --set dataset.depth.fx=365
    """
    from facefuse.cli.terminal import say
    from facefuse.config.layers import LOCAL_FILE
    from facefuse.experiment.first_config import suggest_config
    from facefuse.faces.processing import announce_compiling
    from facefuse.io.atomic import write_atomic

    options = common()
    target = Path(options.output or ".") / LOCAL_FILE
    if target.exists():
        raise FacefuseError(f"{target} exists already. Move it away, or edit it.")
    announce_compiling()
    text, notes = suggest_config(Path(options.input or folder), target, options.load().dataset.depth)
    write_atomic(target, text.encode(), public=True)
    command = f"facefuse run -c {target}" if options.output else "facefuse run"
    say("\n".join([*notes, f"Wrote {target}. Next: {command}"]))


@click.command()
@click.argument("folder", type=FILE)
@click.option("--subjects", type=int, help="How many people. [38]")
@click.option("--samples", type=int, help="Scans of each. [10]")
@click.option("--seed", type=int, help="Another seed gives other people. [0]")
@common_options
def synth(folder: Path, **sizes: int | None) -> None:
    """Write the synthetic faces as PLY files, with a manifest.

    \b
    Example:
      facefuse synth faces --subjects 12
    """
    from facefuse.config.layers import Change
    from facefuse.experiment.synthetic_files import write_synthetic

    options = common()
    changes = [
        Change(f"dataset.synthetic.{key}", value, f"--{key}") for key, value in sizes.items() if value is not None
    ]
    if options.load().dataset.synthetic is None:
        changes.insert(0, Change("dataset.synthetic", {}, ""))
    settings = options.load(changes=changes).dataset.synthetic
    assert settings
    with options.workers() as workers:
        write_synthetic(folder, settings, workers)
    click.echo(f"Wrote {settings.samples} scans each of {settings.subjects} synthetic people to {folder}")


@click.command()
@click.argument("scans", metavar="SCAN...", nargs=-1, required=True, type=FILE)
@click.option("--png", type=FILE, help="Draw the scans, the faces found and their images.")
@json_option
@common_options
def inspect(scans: tuple[Path, ...], png: Path | None, as_json: bool) -> None:
    """Say what a scan holds, and where its face is.

    \b
    Example:
      facefuse inspect head.obj --png head.png
    """
    from facefuse.cli.terminal import print_json, say
    from facefuse.faces.inspection import inspect_scan
    from facefuse.faces.processing import SCANS_WORTH_SPREADING, announce_compiling

    options = common()
    config = options.load()
    settings = config.load_options, config.render_options
    if png:
        from facefuse.report.canvas import check_target

        check_target(png, scans)
        if len(scans) > 50:
            raise FacefuseError(
                "--png draws at most 50 scans. Name fewer, or use 'facefuse render' for a contact sheet."
            )
    announce_compiling()
    with options.workers() as workers:
        tasks = (partial(inspect_scan, path, *settings, with_pictures=png is not None) for path in scans)
        by_position = dict(workers.map("Scans", tasks, len(scans), worth_spreading=SCANS_WORTH_SPREADING))
    found = [by_position[position] for position in range(len(scans))]
    for result in found:
        if as_json:
            print_json(result.facts)
        else:
            say(_describe(result.facts))
    if png and any(result.scan for result in found):
        from facefuse.report.face_drawing import draw_inspections

        draw_inspections(found, png)
    fail_if_unreadable([(result.facts["path"], result.facts["status"]) for result in found])


def fail_if_unreadable(statuses: list[tuple[str, str]]) -> None:
    """Given each scan's path and status, end the command with an error that lists those that cannot be read."""
    from facefuse.faces.detection import why_unreadable

    lines = [f"Cannot read {path}: {cause}." for path, status in statuses if (cause := why_unreadable(status))]
    if lines:
        raise FacefuseError("\n".join(lines))


def _describe(facts: dict[str, Any]) -> str:
    from facefuse.io.scans import MM_PER_UNIT

    if facts["vertices"] is None:
        return f"{facts['path']}: unreadable"
    lines = [f"{facts['path']}: {facts['status']}"]
    if facts["reason"]:
        return f"{lines[0]}\n  {facts['reason']}"
    unit = {"in": "inches"}.get(facts["units"], facts["units"])
    if facts["units"] not in MM_PER_UNIT:
        unit = f"units of {unit}"
    if facts["scale_estimated"]:
        unit += ", as estimated from the face"
    lines.append(f"  {facts['vertices']:,} vertices and {facts['triangles']:,} triangles, in {unit}")
    if facts["nose"] is not None:
        lines.append("  nose tip at ({:.1f}, {:.1f}, {:.1f}) mm".format(*facts["nose"]))
        lines.append("  yaw {yaw:.0f}°, pitch {pitch:.0f}°, roll {roll:.0f}°; fit {fit:.2f}".format(**facts))
    if facts["quality"] is not None:
        lines.append(f"  quality {facts['quality']:.0f} of 100")
    return "\n".join(lines)


COMMANDS = init, synth, inspect
