"""Enhances a tree of videos and pictures into another of the same shape."""

import logging
import os
import time
from collections import Counter, defaultdict
from collections.abc import Callable
from contextlib import closing, suppress
from pathlib import Path

import av

from streamer.errors import UsageError, explain
from streamer.jobs.provenance import Record, RecordedSettings, Relation, digest
from streamer.jobs.summary import FolderSummary
from streamer.jobs.worker import Outcomes, Outputs
from streamer.media.formats import is_any_picture, is_picture
from streamer.media.libav import open_header
from streamer.sinks.containers import CONTAINERS, FILE_CONTAINERS, suffix_of
from streamer.sinks.partial import is_partial
from streamer.system.files import PARTIAL
from streamer.system.folders import walk
from streamer.system.pipes import is_pipe
from streamer.text import first_few

log = logging.getLogger("streamer")

OTHER_VIDEO_SUFFIXES = {
    ".3g2", ".3gp", ".asf", ".avi", ".dav", ".divx", ".dv", ".f4v", ".flv", ".gif", ".m2t", ".m2ts",
    ".m2v", ".mjpeg", ".mjpg", ".mod", ".mpeg", ".mpg", ".mts", ".mxf", ".ogv", ".qt", ".rm", ".rmvb",
    ".tod", ".vob", ".wmv", ".y4m", ".nut", ".264", ".265", ".h264", ".h265", ".hevc", ".ivf",
}  # fmt: skip


class Folder:
    def __init__(self, source: Path, destination: Path, muxer: str | None = None) -> None:
        """`muxer` is the format of every video, if each is not to keep its own."""
        if is_pipe(destination) or (not destination.exists() and _is_named_as_file(destination)):
            raise UsageError(
                f"{source} is a folder, so its output is one too, and {destination} is named like a file; "
                "to join pictures into a video, pipe them from ffmpeg"
            )
        if destination.exists() and not destination.is_dir():
            raise UsageError(f"{source} is a folder, so {destination} must be one too")
        if destination.exists() and destination.samefile(source):
            raise UsageError(f"{destination} is the input folder, and inputs are never written to")
        self._source, self._destination = source, destination
        self._summary = FolderSummary(str(source), str(destination))
        self.outputs: Outputs = {}
        for path in walk(source, destination, self._note_unreadable):
            self._add(path, muxer)
        results = [path for path in self.outputs if Record(path).read()]
        if len(results) < len(self.outputs):  # a folder of nothing else is meant to be enhanced again
            for path in results:
                del self.outputs[path]
                self._summary.earlier_results.append(str(path))
        if not self.outputs and not self._summary.failed:
            raise UsageError(f"{source} holds no videos or pictures")

    def enhance(
        self, enhance_each: Callable[[Outputs], Outcomes], recorded: RecordedSettings, overwrite: bool
    ) -> FolderSummary:
        """`enhance_each` may do the files that it is given in any order, or all at once."""
        started, summary = time.perf_counter(), self._summary
        owners: dict[str, Path] = {}  # by output, in one case, since the disk may not tell cases apart
        for outputs in self._rounds():
            left = {}
            for source, output in outputs.items():
                if self._is_taken(source, owners):
                    self._fail(source, f"its output {output} would be the same file as another's")
                elif overwrite or not os.path.lexists(output) or self._is_stale(source, output, recorded):
                    left[source] = output
            if left:
                with closing(enhance_each(left)) as outcomes:
                    self._note(outcomes)
        if summary.unverified:
            log.error(
                "unverified: nothing records what these were made from, so they stay until --overwrite: %s",
                first_few([str(self.outputs[Path(source)]) for source in summary.unverified], 3),
            )
        places = {str(source): place for place, source in enumerate(self.outputs)}
        summary.done.sort(key=lambda done: places[done.source])
        summary.seconds = time.perf_counter() - started
        return summary

    def _is_stale(self, source: Path, output: Path, recorded: RecordedSettings) -> bool:
        """Whether an output that exists is to be made again. If not, the summary is told why."""
        record, advice = Record(output), "move it, give another output folder, or add --overwrite"
        try:
            if earlier := record.read():
                relation = recorded.applied_to(source).relation_to(earlier)
                if relation is Relation.SAME:
                    self._summary.already_done.append(str(source))
                elif relation is Relation.FOREIGN:
                    self._fail(source, f"{output} is the result of {earlier.path}: {advice}")
                return relation in (Relation.STALE, Relation.REPLACED)
            if record.path.exists() or not _is_media(output) or digest(output) == digest(source):
                self._fail(source, f"{output} is in the way, and is no result of streamer's: {advice}")
            else:
                self._summary.unverified.append(str(source))
        except OSError as error:
            self._fail(source, explain(error))
        return False

    def _rounds(self) -> list[Outputs]:
        """Files whose outputs or partial files could share a name are kept for a later round."""
        rounds: dict[int, Outputs] = defaultdict(dict)
        namesakes: Counter[str] = Counter()
        for source, output in self.outputs.items():
            name = str(output).casefold().replace(PARTIAL, "")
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

    def _add(self, path: Path, muxer: str | None) -> None:
        suffix, output = path.suffix.lower(), self._destination / path.relative_to(self._source)
        is_video = suffix in CONTAINERS or suffix in OTHER_VIDEO_SUFFIXES
        kept = [each for each, kind in FILE_CONTAINERS.items() if kind.muxer == muxer] or CONTAINERS
        if not (path.is_file() and (is_video or is_any_picture(path))) or is_partial(path):
            self._summary.not_media.append(str(path))
        elif not is_video or suffix in kept:
            self.outputs[path] = output
        else:  # the old suffix stays, to tell clip.avi from clip.mp4
            self.outputs[path] = output.with_name(output.name + suffix_of(muxer or "mp4"))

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


def _is_named_as_file(path: Path) -> bool:
    return is_picture(path) or path.suffix.lower() in (*FILE_CONTAINERS, ".avi", ".gif")


def _is_media(path: Path) -> bool:
    with suppress(av.FFmpegError), open_header(path) as container:
        return any(stream.width for stream in container.streams.video if stream.codec_context)
    return False
