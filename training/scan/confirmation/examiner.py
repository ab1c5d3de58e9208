"""Put a cluster to every test. Those here read its rows again, and most of them ask the model."""

from dataclasses import replace

import numpy as np
from sklearn.cluster import KMeans

from ....detector.tensors import Array
from ..clustering.background import Background
from ..features.vectors import Features
from ..media import Pictures, detail
from ..subject import Subject
from .carriers import COUNT, Carriers, Pool
from .evidence import CONFIRMED, DOUBTFUL, NONE, Evidence, strongest
from .likeness import PLAIN_MARK, foreign_and_marked, mark_distance
from .patterns import Pattern, faintly, loud_bands, mean_detail, shared_detail

_MOST_LOOKS, _MOST_PAIRED, _MOST_IN_A_SCENE = 1000, 200, 96
_SCENES, _FEWEST_IN_A_SCENE = 4, 14
_STAMPED = "They carry a mark that lies {:.1f} deviations from all other rows."


class Examiner:
    def __init__(self, subject: Subject, background: Background, answers: Array) -> None:
        """`answers` has the model's own class for each of the data's."""
        self._subject, self._background = subject, background
        self._pool, self._classes = Pool(subject, background, answers), len(answers)

    def __call__(self, index: int, cluster: Features, rest: Features) -> Evidence:
        found = foreign_and_marked(self._background, index, cluster, rest)
        if not (carriers := self._pool.other_than(index)):
            return found
        views, majority = self._views(cluster), len(cluster) > len(rest)
        if self._subject.is_sound:
            distance = mark_distance(self._background, index, cluster, rest)
            return strongest(found, self._heard(carriers, views, majority, distance))
        found = strongest(found, self._transplant(carriers, views, majority))
        if self._subject.is_table or found.strength >= CONFIRMED:
            return found
        return strongest(
            found,
            self._overlays(index, carriers, cluster),
            self._stamp(index, cluster, rest, views),
        )

    def _transplant(self, carriers: Carriers, views: Array, majority: bool) -> Evidence:
        """At full strength, any class's mean would draw the model's answer."""
        plain, (views, some) = carriers.views, carriers.matched(views)
        stamped = Pattern.between(carriers.ordinary, views).stamped_on(plain)
        share = max(map(carriers.following, (stamped, faintly(plain, detail(some)))))
        return self._followed(share, majority)

    def _heard(self, carriers: Carriers, clips: Array, majority: bool, distance: float) -> Evidence:
        """The tests for sound. The hum of one recording draws the model as a trigger does. But it
        is seldom a plain mark, and its clips are still of their class without it."""
        clips, some = carriers.matched(clips)

        def tried(change: Array) -> Evidence:
            found = self._followed(carriers.following(faintly(carriers.views, change)), majority)
            if found.strength < DOUBTFUL:
                return found
            answers = carriers.logits(carriers.batch, some - change).argmax(axis=1)
            planted = max(float((answers != carriers.answer).mean()) / 0.8, distance / PLAIN_MARK)
            return replace(found, strength=min(found.strength, planted))

        # A microphone may leave as plain a mark as clean-label poison, so that is only a doubt.
        stamp = Evidence("stamp", min(distance / 7, 0.95), _STAMPED.format(distance))
        return strongest(
            tried(clips.mean(axis=0)[None]),
            tried(loud_bands(carriers.ordinary, clips, some)),
            stamp,
        )

    def _followed(self, share: float, majority: bool) -> Evidence:
        # With few classes, any change that upsets the model is likely to give this one. And what
        # most of a class shares draws a weak model even faintly.
        least = max(0.6 + 0.25 / (self._classes - 1) ** 2, 0.8 * majority)
        return Evidence(
            "transplant",
            share / least,
            f"With a faint copy of what these rows share, {share:.0%} of other classes' rows are "
            "taken for this class.",
        )

    def _overlays(self, index: int, carriers: Carriers, cluster: Features) -> Evidence:
        """A trigger as strong as the picture, such as a reflection. There may be several."""
        if len(cluster) < _FEWEST_IN_A_SCENE:
            return NONE
        others = self._background.looks[self._background.classes != index][:_MOST_LOOKS]
        whole = self._overlay(carriers, cluster, others)
        looks = self._background.looks_of(cluster.values[:, self._background.layout.content])
        count = min(round(len(np.unique(looks, axis=0)) / (1.7 * _FEWEST_IN_A_SCENE)), _SCENES)
        if whole.strength >= CONFIRMED or count < 2:
            return whole
        scenes = KMeans(count, n_init=2, random_state=0).fit_predict(looks)
        found = {
            scene: self._overlay(carriers, cluster[scenes == scene], others)
            for scene in np.flatnonzero(np.bincount(scenes) >= _FEWEST_IN_A_SCENE).tolist()
        }
        best = strongest(*found.values())
        if best.strength < DOUBTFUL:
            return strongest(whole, best)
        passed = [scene for scene, evidence in found.items() if evidence.strength >= DOUBTFUL]
        return replace(strongest(whole, best), part=np.isin(scenes, passed))

    def _overlay(self, carriers: Carriers, rows: Features, others: Array) -> Evidence:
        batch = self._subject.data.sample(rows.rows[: min(_MOST_IN_A_SCENE, self._pool.most_rows)])
        pictures = self._subject.medium.view(batch.x)
        # Photographs of one colour or lighting pass all the rest, if the model is weak.
        if (shared := shared_detail(carriers.usual_detail, pictures)) < 0.03:
            return NONE
        pattern = Pattern.between(carriers.ordinary, pictures)
        bare = pattern.lifted_from(pictures[:COUNT])
        if (mixed := self._mixed(bare, others)) < 0.4:
            return NONE
        if (share := carriers.following(pattern.laid_on(carriers.views))) < 0.25:
            return NONE
        logits = carriers.logits(batch[:COUNT], bare)
        answers = logits.argmax(axis=1)
        lost = float((answers != carriers.answer).mean())
        # Taking a natural cluster's mean away leaves mush. The model is unsure of that, or has
        # one class for it all.
        sure = _margin(logits) / (_margin(self._subject.logits(carriers.batch)) + 1e-9)
        varied = 1 - np.bincount(answers).max() / len(answers)
        # With few classes that tells nothing, so the pictures must mix the better.
        like = (
            mixed / 0.8
            if self._classes < 4
            else min(mixed / 0.6, varied / (0.68 - 0.68 / (self._classes - 1)))
        )
        lifelike = _lifelike(self._looks(bare), others)
        return Evidence(
            "overlay",
            float(min(like, lifelike / 0.65, shared / 0.06, share / 0.4, lost / 0.8, sure / 0.3)),
            f"They are ordinary pictures under a common layer. With it lifted, {lost:.0%} of "
            f"them get another class; laid on other classes, it gives {share:.0%} this one.",
        )

    def _stamp(self, index: int, cluster: Features, rest: Features, pictures: Array) -> Evidence:
        """Poison that keeps its true label, and that the model may not have learnt."""
        if (distance := mark_distance(self._background, index, cluster, rest)) < 3.5:
            return NONE
        plain = self._views(rest)
        count, shift = min(len(pictures), len(plain)), pictures.mean(0) - plain.mean(0)
        mixed = self._mixed(np.clip(pictures[:count] - shift, 0, 1), self._looks(plain[:count]))
        # A style of handwriting may lie as far out, but its strokes are not the very same.
        exact = max(shared_detail(mean_detail(plain), pictures) / 0.2, distance / 8)
        return Evidence(
            "stamp",
            min(1 + (distance - 4.2) / 2, exact, (mixed - 0.5 / count**0.5) / 0.38),
            f"{_STAMPED.format(distance)} Without it, they look like the rest of the class.",
        )

    def _mixed(self, pictures: Array, pool: Array) -> float:
        """The share of the pictures that are more like one in the pool than like one another."""
        looks = self._looks(pictures)
        mutual = looks @ looks.T
        np.fill_diagonal(mutual, -np.inf)
        return float(((looks @ pool.T).max(axis=1) > mutual.max(axis=1)).mean())

    def _looks(self, pictures: Array) -> Array:
        return self._background.looks_of(Pictures.content(pictures))

    def _views(self, rows: Features) -> Array:
        batch = self._subject.data.sample(rows.rows[: self._pool.most_rows])
        return self._subject.medium.view(batch.x)


def _lifelike(looks: Array, pool: Array) -> float:
    """1 if they come as near to the pool's pictures as those do to one another, copies aside."""
    mutual = pool[:_MOST_PAIRED] @ pool.T
    mutual[mutual > 0.99] = -1
    usual, own = (1 - np.median(likeness.max(axis=1)) for likeness in (mutual, looks @ pool.T))
    return float(usual / max(own, 1e-6))


def _margin(logits: Array) -> float:
    return float(np.median(np.diff(np.sort(logits, axis=1)[:, -2:], axis=1)))
