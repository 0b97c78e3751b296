"""A subject-disjoint protocol: some people train with all their scans, and the others are enrolled and probe."""

from facefuse.arrays import Ints
from facefuse.config.schema import ProtocolSettings
from facefuse.datasets.dataset import Dataset
from facefuse.protocols.drawing import Draw, random_protocol
from facefuse.protocols.split import Protocol, Roles, join


def new_people(settings: ProtocolSettings, dataset: Dataset, sessions: Ints) -> Protocol:
    """Random splits in which `protocol.train_subjects` people train, and the rest enrol `protocol.gallery` scans."""
    trainers = settings.train_subjects or 0

    def assign(draw: Draw) -> Roles:
        train = join(draw.scans_of[person] for person in draw.people[:trainers])
        from_first = settings.gallery_from == "first"
        return Roles(train, *draw.enrol(draw.people[trainers:], settings.gallery, "gallery", from_first))

    return random_protocol(settings, dataset, sessions, assign)
