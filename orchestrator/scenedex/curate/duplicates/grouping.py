"""From verdicts on pairs to groups, each behind its keeper."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from scenedex.curate.duplicates.files import MERITS, STANDINGS, Files
from scenedex.curate.duplicates.groups import DuplicateGroup, Related, group_of, relation
from scenedex.curate.duplicates.verdicts import Verdicts
from scenedex_workers.duplicates.records import CONVINCING, Pair

_DATED = 3  # The places of a file's merit, up to its date, that come before a slighter preference.
_Rank = tuple[tuple[bool, ...], int, tuple[object, ...], float, tuple[object, ...]]


@dataclass(frozen=True)
class Stars:
    """Each star is a keeper's content hash, and then its members'. `unjudged` pairs might add members."""

    stars: list[list[int]]
    unjudged: list[Pair]


class Grouper:
    """A member was always compared with its keeper, so no chain of small changes joins different pictures."""

    def __init__(self, verdicts: Verdicts, files: Files, *, similar: bool) -> None:
        self._verdicts, self._files = verdicts, files
        self._kinds = ("copy", "edited", "similar") if similar else ("copy", "edited")

    def stars(self, passing: set[int], repeated: Iterable[int], *, judged_only: bool = False) -> Stars:
        """Group the `passing` contents. Those that are `repeated` have several files."""
        linked: dict[int, list[int]] = defaultdict(list)
        framed: dict[int, list[int]] = defaultdict(list)  # With the same frame, whether or not they pass.
        pairs = []
        for (first, second), verdict in self._verdicts:
            if verdict.kind in self._kinds:
                if verdict.same_frame and not judged_only:
                    framed[first].append(second)
                    framed[second].append(first)
                if first in passing and second in passing:
                    linked[first].append(second)
                    linked[second].append(first)
                    pairs.append((first, second, verdict.preference if verdict.kind != "similar" else 0))
        contents = {*linked, *repeated, *(passing & framed.keys())}
        self._files.check(contents)
        free = {content for content in contents if self._files[content]}
        leads = dict.fromkeys(free, 0.0)
        sources: dict[int, list[int]] = defaultdict(list)  # What each content was convincingly made from.
        for first, second, preference in pairs:
            if first in free and second in free:
                leads[first] += preference
                leads[second] -= preference
                if abs(preference) >= CONVINCING:
                    sources[second if preference > 0 else first].append(first if preference > 0 else second)
        ranks = {content: self._rank(content, lead) for content, lead in leads.items()}
        found = Stars([], [])
        for start in sorted(free, key=ranks.__getitem__):
            while start in free:
                keeper = _furthest_source(start, sources, ranks, free)
                found.stars.append(self._star(keeper, linked[keeper], framed, free, found.unjudged))
        return found

    def group(self, star: list[int]) -> DuplicateGroup | None:
        """None if the star is one file, under however many names."""
        keeper, *twins = self._files[star[0]]
        others = [Related(file, "identical", "it has the same bytes") for file in twins]
        for content in star[1:]:
            verdict = self._verdicts.between(star[0], content)
            assert verdict
            kind, reason = relation(verdict, "the keeper", "it")
            first, *rest = self._files[content]
            others.append(Related(first, kind, reason))
            others += (Related(file, kind, f"{reason}; it is identical to {first.image.path}") for file in rest)
        if all(keeper.inode and each.file.inode == keeper.inode for each in others):
            return None
        return group_of(Related(keeper, "keeper", self._why(star)), others)

    def _rank(self, content: int, lead: float) -> _Rank:
        """`lead` sums the preferences for a content. Names and dates decide between leads that are about equal."""
        file = self._files[content][0]
        merit = file.merit()
        return file.standing(), -round(lead), merit[:_DATED], -lead, merit[_DATED:]

    def _star(
        self, keeper: int, linked: list[int], framed: dict[int, list[int]], free: set[int], unjudged: list[Pair]
    ) -> list[int]:
        """Take the keeper's members out of `free`. Whatever has the frame of a member is tried too."""
        decisions, star = self._files.decisions, [keeper]
        free.remove(keeper)
        reached, met = [keeper, *sorted(linked)], {keeper, *linked}
        separated = [keeper] if keeper in decisions.separated else []
        for content in reached:
            if content in free:
                if not (verdict := self._verdicts.between(keeper, content)):
                    unjudged.append(Pair(keeper, content))
                elif verdict.kind not in self._kinds:
                    continue
                elif content in decisions.separated:
                    if any(decisions.apart(content, member) for member in separated):
                        continue
                    separated.append(content)
                free.remove(content)
                if verdict:
                    star.append(content)
            further = sorted(set(framed.get(content, ())) - met)
            met.update(further)
            reached += further
        return star

    def _why(self, star: list[int]) -> str:
        """What sets the keeper apart from the others."""
        keeper, *twins = self._files[star[0]]
        others = twins + [self._files[content][0] for content in star[1:]]
        if reason := _first_difference(STANDINGS, keeper.standing(), min(file.standing() for file in others)):
            return reason
        verdicts = (self._verdicts.between(star[0], content) for content in star[1:])
        wins = sorted((-each.preference, each.why) for each in verdicts if each and each.preference > 0)
        if reasons := list(dict.fromkeys(why for weight, why in wins if -weight >= CONVINCING)):
            return ", and ".join(reasons[:2])
        ours, theirs = keeper.merit(), min(file.merit() for file in others)
        if wins and ours[:_DATED] == theirs[:_DATED]:
            return f"probably {wins[0][1]}"
        return _first_difference(MERITS, ours, theirs) or "it is the likeliest source of the others"


def _furthest_source(content: int, sources: dict[int, list[int]], ranks: dict[int, _Rank], free: set[int]) -> int:
    """Follow what a content was made from, among those whose standing is as good."""
    met, standing = {content}, ranks[content][0]
    while above := [
        each for each in sources[content] if each in free and each not in met and ranks[each][0] <= standing
    ]:
        content = min(above, key=ranks.__getitem__)
        met.add(content)
    return content


def _first_difference(reasons: tuple[str, ...], ours: tuple[object, ...], theirs: tuple[object, ...]) -> str:
    """The reason for the first place in which `ours` differs, if it is the better there."""
    differing = (reason for reason, one, other in zip(reasons, ours, theirs, strict=True) if one != other)
    return next(differing) if ours < theirs else ""
