"""The tools that train a model, and that compare scans with one."""

from pathlib import Path

import click

from facefuse.cli.options import FILE, common, common_options, far_option, json_option
from facefuse.cli.pictures import picture_options, with_pictures
from facefuse.cli.scans import fail_if_unreadable


@click.command()
@click.argument("scan", type=FILE)
@click.argument("others", metavar="OTHER...", nargs=-1, required=True, type=FILE)
@click.option("--model", "model_path", type=FILE, help="A model from 'facefuse train'. [the built-in one]")
@picture_options
@far_option
@json_option
@common_options
def match(
    scan: Path,
    others: tuple[Path, ...],
    model_path: Path | None,
    far: float,
    as_json: bool,
    **pictures: tuple[str, ...],
) -> None:
    """Say whether SCAN and each OTHER show the same person.

    The score is the natural logarithm of how much likelier the two scans are for one person than for two.

    \b
    Examples:
      facefuse match a.ply b.ply
      facefuse match a.png b.png c.png --set dataset.depth.fx=365 --json
    """
    from facefuse.cli.terminal import print_json, printable
    from facefuse.config.layers import Change
    from facefuse.config.systems import refuse_cohort
    from facefuse.faces.detection import OK
    from facefuse.faces.processing import announce_compiling
    from facefuse.recognition.model import Model
    from facefuse.recognition.probes import read_probe

    options = common()
    config = options.load(changes=[Change("model", str(model_path), "--model")] if model_path else [])
    refuse_cohort(config)
    model = Model.load(config.model) if config.model else Model.built_in()
    model.check_usable_on_scans()
    sources = with_pictures([scan, *others], model.config, **pictures)
    load_options = model.config.model_copy(update={"dataset": config.dataset}).load_options
    probes = (read_probe(each, load_options, model.config.render_options, model.config.ratios[0]) for each in sources)
    announce_compiling()
    first = next(probes)
    fail_if_unreadable([(str(scan), first.status)])
    enrolled = model.encode(first.sets) if first.sets else None
    threshold, statuses = model.threshold(far), []
    for other, second in zip(others, probes, strict=True):
        statuses.append((str(other), second.status))
        score = model.compare_templates(enrolled, model.encode(second.sets)) if enrolled and second.sets else None
        accepted = score is not None and score > threshold
        faulty, (outcome, reason, _) = (scan, first) if first.status != OK else (other, second)
        if as_json:
            facts = {"status": outcome, "score": score, "threshold": threshold, "accepted": accepted}
            print_json({"path": str(scan), "other": str(other), **facts})
        elif score is None:
            click.echo(printable(f"{scan} and {other}: not compared; {faulty}: {outcome}. {reason}".strip()))
        else:
            verdict = "the same person" if accepted else "no match"
            click.echo(printable(f"{scan} and {other}: {verdict} (score {score:.2f}, threshold {threshold:.2f})"))
    fail_if_unreadable(statuses)


@click.command()
@click.option("--model", "path", required=True, type=FILE, help="The model file to write.")
@common_options
def train(path: Path) -> None:
    """Learn from a dataset, and save a model to use on other people.

    It learns from the dataset's train rows if it has any, and else from every scan. The file holds biometric data.

    \b
    Examples:
      facefuse train -c best -i scans --model my.model
      facefuse run -i other-scans --set model=my.model
    """
    from facefuse.cli.terminal import say
    from facefuse.experiment.experiment import Experiment
    from facefuse.experiment.model_training import train_model
    from facefuse.faces.detection import OK
    from facefuse.io.archives import MODEL

    options = common()
    MODEL.check_target(path)
    with options.workers() as workers:
        study = Experiment(options.load(), workers).study
        model = train_model(study, workers)
    model.save(path)
    dataset, trained_on = study.dataset, model.trained_on
    training_ids = set(trained_on.ids)
    for scan, detection in zip(dataset.ids, study.scans.detections if dataset.sources else (), strict=False):
        if scan in training_ids and detection.status != OK:
            say(f"Left out {scan}: {detection.explained}")
    origin = "synthetic faces" if dataset.synthetic else "scans" if dataset.sources else "samples"
    say(
        f"Learnt from {len(model.trainings[0].rows):,} {origin} of {len(set(trained_on.subjects)):,} people. "
        f"It compares faces by {model.recognizer.system.spec.name}.\nWrote {path}"
    )


COMMANDS = match, train
