"""The order in which a scan's sides and scales are searched, and when to stop.

The likely and cheap cases come first. Among many unlikely ones, one will fit by luck, so those must score higher.
"""

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice, product

from facefuse.arrays import Floats
from facefuse.geometry.mesh import Mesh
from facefuse.geometry.registration.scales import trial_scales
from facefuse.geometry.registration.targets import eye_and_mouth, whole_face
from facefuse.geometry.registration.views import SIDES, SURE, Fit, View

# Spheres, boxes and random hills score under _NO_FACE. A head the wrong way up may reach _LIKELY.
_NO_FACE, _LIKELY = 0.18, 0.23
# At this score the first few nose candidates are enough.
_CLEAR = 0.38
# At this one a second look is worth its time.
_PROMISING = 0.11
# No face reaches this one unless its size is close to that of the fit.
_RIGHT_SIZE = 0.5
# What a fit loses for being in an unusual orientation, and for being at a scale that is no known unit.
_TURNED, _RESCALED = 0.08, 0.12
# A profile cannot score as a whole face does, so it gets credit. But a rounded corner fits a scrap of a face, and from
# behind a head an ear passes for a nose in profile, with no mouth below it. Those lose.
_CREDIT, _DOUBT = 0.025, 0.02
_SCRAP, _EYE_AND_MOUTH = 0.25, 0.23  # a coverage, and a product of two
_TOO_LARGE = (1.7, 2.5, 3.6)
_ROLLS = (0, 180, 90, -90)
_FIRST, _NEXT = range(4), range(4, 20)  # nose candidates, by rank


class Sweep:
    """The search of one scan. It keeps each view that it has sampled, and the best fit so far."""

    def __init__(self, scan: Mesh, scales: Sequence[float], from_front: bool) -> None:
        self._scan, self._scales = scan, scales
        self._sides = range(1 if from_front else len(SIDES))
        self._views: dict[tuple[float, int], View] = {}
        self._best: tuple[Fit, View] | None = None
        self._rank = 0.0

    def search(self, any_scale: bool) -> Fit | None:
        """The best fit, with the size of the face, or None if nothing is enough like a face."""
        if len(self._sides) == len(self._scales) == 1:
            self._before_the_background()
        if self._best is None:
            self._upright(self._view(scale, 0) for scale in self._still_possible())
        if self._rank <= SURE:
            self._turned(self._still_possible(), _FIRST, _TURNED)
        if any_scale and self._is_weak():
            self._turned(trial_scales(self._scan), _FIRST, _RESCALED)
        elif self._rank > _NO_FACE and self._is_weak():
            # Even where the unit is known, a lip at three times life size must not pass for a nose.
            self._turned([scale / times for scale in self._scales for times in _TOO_LARGE], _FIRST, _RESCALED)
        if self._rank <= _LIKELY:
            self._turned(self._scales, _NEXT, _TURNED)
        if self._rank <= _LIKELY and any_scale:
            self._turned(trial_scales(self._scan), _NEXT, _RESCALED)
        if self._rank <= _LIKELY:
            self._upright(islice(self._rolled_views(), len(self._scales), None), _TURNED)
        if self._best is None or self._rank <= _NO_FACE:
            return None
        fit, view = self._best
        sized = view.resized(fit) if fit.score < _RIGHT_SIZE else None
        return sized if sized and sized.score > fit.score else fit

    def around(self, nose_mm: Floats) -> Fit | None:
        """The best fit near a known nose tip, whatever its score."""
        for position, view in enumerate(self._rolled_views()):
            self._consider(view.at(nose_mm), view, _TURNED if position >= len(self._scales) else 0)
            if self._rank > SURE:
                break
        return self._best[0] if self._best else None

    def _is_weak(self) -> bool:
        return self._best is None or min(self._rank, self._best[0].score) <= _LIKELY

    def _still_possible(self) -> Iterator[float]:
        """The known scales. Once something looks like a face, only its own."""
        for scale in self._scales:
            if self._best is None or self._is_weak() or scale == self._best[0].scale:
                yield scale

    def _before_the_background(self) -> None:
        """A clear face in the front of a room spares sampling the rest of it."""
        view = View.of_front(self._scan, self._scales[0])
        if view:
            clear = (fit for fit in islice(view.upright(), 2) if fit and fit.score > _CLEAR)
            self._consider(next(clear, None), view, 0)

    def _upright(self, views: Iterable[View], handicap: float = 0) -> None:
        for view in views:
            for fit in view.foreground.upright():
                self._consider(fit, view.foreground, handicap - _credit(fit, view.foreground))
                if self._rank > _CLEAR:
                    break
            if self._rank > SURE:
                return

    def _turned(self, scales: Iterable[float], candidates: range, handicap: float) -> None:
        for scale, side in product(scales, self._sides):
            view = self._view(scale, side)
            self._consider(view.foreground.any_way_up(candidates), view.foreground, handicap)
            if view.is_scene and self._rank <= SURE:
                self._consider(view.any_way_up(candidates), view, handicap)
            if self._rank > _CLEAR:
                return

    def _rolled_views(self) -> Iterator[View]:
        """Each side and way up at the known scales, the usual one first."""
        for roll, side, scale in product(_ROLLS, self._sides, self._scales):
            yield self._view(scale, side).rolled(roll)

    def _view(self, scale: float, side: int) -> View:
        if (scale, side) not in self._views:
            self._views[scale, side] = View.of(self._scan, scale, side)
        return self._views[scale, side]

    def _consider(self, fit: Fit | None, view: View, handicap: float) -> None:
        if fit is None:
            return
        if _PROMISING < fit.score <= SURE and len(self._sides) > 1:
            # From a slant, or with teeth and eyeballs under its skin, a face scores far below its due.
            head_on = View.head_on(self._scan, fit)
            better = head_on.resized(fit)
            if better and better.score > SURE:
                fit, view = better, head_on
        if self._best and self._is_weak() and fit.score > _LIKELY and fit.agrees_with(self._best[0]):
            # A better fit to the same face is no luckier than the first.
            handicap = min(handicap, self._best[0].score - self._rank)
        rank = fit.score if fit.score > SURE else fit.score - handicap
        if rank > self._rank:
            self._best, self._rank = (fit, view), rank


def _credit(fit: Fit | None, view: View) -> float:
    """What a weak fit gains or loses by how much of a face it has."""
    if fit is None or fit.score > SURE - _CREDIT:
        return 0
    if view.coverage(fit, whole_face()) < _SCRAP:
        return -_DOUBT
    side = view.side_shown(fit)
    if not side:
        return 0
    eye, mouth = (view.coverage(fit, part) for part in eye_and_mouth(side))
    return _CREDIT if eye * mouth > _EYE_AND_MOUTH else -_DOUBT
