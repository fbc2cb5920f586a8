"""Enhances a tree of videos and pictures into another of the same shape."""

import logging
import time
from collections import Counter, defaultdict
from collections.abc import Callable
from pathlib import Path

from streamer.errors import UsageError, explain
from streamer.jobs.summary import FolderSummary
from streamer.jobs.worker import Outcomes, Outputs
from streamer.media.formats import UNREADABLE_PICTURE_SUFFIXES, is_picture
from streamer.sinks.containers import CONTAINERS
from streamer.sinks.partial import is_partial
from streamer.system.folders import walk

log = logging.getLogger("streamer")

OTHER_VIDEO_SUFFIXES = {
    ".3g2", ".3gp", ".asf", ".avi", ".dav", ".divx", ".dv", ".f4v", ".flv", ".gif", ".m2t", ".m2ts",
    ".m2v", ".mjpeg", ".mjpg", ".mod", ".mpeg", ".mpg", ".mts", ".mxf", ".ogv", ".qt", ".rm", ".rmvb",
    ".tod", ".vob", ".wmv", ".y4m", ".264", ".265", ".h264", ".h265", ".hevc", ".ivf",
}  # fmt: skip


class Folder:
    def __init__(self, source: Path, destination: Path) -> None:
        if destination.exists() and not destination.is_dir():
            raise UsageError(f"{source} is a folder, so {destination} must be one too")
        if destination.exists() and destination.samefile(source):
            raise UsageError(f"{destination} is the input folder, and inputs are never written to")
        self._source, self._destination = source, destination
        self._summary = FolderSummary(str(source), str(destination))
        self.outputs: Outputs = {}
        for path in walk(source, destination, self._note_unreadable):
            self._add(path)
        if not self.outputs and not self._summary.failed:
            raise UsageError(f"{source} holds no videos or pictures")

    def enhance(self, enhance_each: Callable[[Outputs], Outcomes], overwrite: bool) -> FolderSummary:
        """`enhance_each` may do the files that it is given in any order, or all at once."""
        started, summary = time.perf_counter(), self._summary
        owners: dict[str, Path] = {}  # by output, in one case, since the disk may not tell cases apart
        for outputs in self._rounds():
            left = {}
            for source, output in outputs.items():
                if self._is_taken(source, owners):
                    self._fail(source, f"its output {output} would be the same file as another's")
                elif output.is_file() and not overwrite:
                    summary.already_done.append(str(source))
                else:
                    left[source] = output
            if left:
                self._note(enhance_each(left))
        places = {str(source): place for place, source in enumerate(self.outputs)}
        summary.done.sort(key=lambda done: places[done.source])
        summary.seconds = time.perf_counter() - started
        return summary

    def _rounds(self) -> list[Outputs]:
        """Files whose outputs or partial files could share a name are kept for a later round."""
        rounds: dict[int, Outputs] = defaultdict(dict)
        namesakes: Counter[str] = Counter()
        for source, output in self.outputs.items():
            name = str(output).casefold().replace(".partial", "")
            rounds[namesakes[name]][source] = output
            namesakes[name] += 1
        return list(rounds.values())

    def _note(self, outcomes: Outcomes) -> None:
        for source, outcome in outcomes:
            if outcome is None:
                self._summary.already_done.append(str(source))
            elif isinstance(outcome, str):
                self._fail(source, outcome)
            else:
                self._summary.done.append(outcome)

    def _note_unreadable(self, error: OSError) -> None:
        self._fail(Path(error.filename), explain(error))

    def _add(self, path: Path) -> None:
        suffix, output = path.suffix.lower(), self._destination / path.relative_to(self._source)
        if suffix in UNREADABLE_PICTURE_SUFFIXES:
            self._fail(path, f"{path} is a HEIF or AVIF picture: convert it to JPEG or PNG first")
        elif not path.is_file() or is_partial(path):
            self._summary.not_media.append(str(path))
        elif is_picture(path) or suffix in CONTAINERS:
            self.outputs[path] = output
        elif suffix in OTHER_VIDEO_SUFFIXES:  # the old suffix stays, to tell clip.avi from clip.mp4
            self.outputs[path] = output.with_name(f"{output.name}.mp4")
        else:
            self._summary.not_media.append(str(path))

    def _is_taken(self, source: Path, owners: dict[str, Path]) -> bool:
        """Whether an earlier input has this one's output, or is still unfinished under that name."""
        output = self.outputs[source]
        other = self.outputs[owner := owners.setdefault(str(output).casefold(), source)]
        if owner != source and (
            other == output or (other.exists() and output.exists() and other.samefile(output))
        ):
            return True
        return is_partial(output)

    def _fail(self, source: Path, reason: str) -> None:
        self._summary.failed[str(source)] = reason
        log.error("%s", reason if str(source) in reason else f"{source}: {reason}")
