"""The paper's protocol: some scans of each person train and are the gallery, and their other scans probe."""

from facefuse.arrays import Ints
from facefuse.config.schema import ProtocolSettings
from facefuse.datasets.dataset import Dataset
from facefuse.protocols.drawing import Draw, random_protocol
from facefuse.protocols.split import Protocol, Roles


def known_people(settings: ProtocolSettings, dataset: Dataset, sessions: Ints) -> Protocol:
    """Random splits with `protocol.train` scans a person."""

    def assign(draw: Draw) -> Roles:
        gallery, probes = draw.enrol(draw.people, settings.train, "train")
        return Roles(gallery, gallery, probes)

    return random_protocol(settings, dataset, sessions, assign)
