"""The edit lists of MP4 and MOV, with which editors cut without encoding again.

FFmpeg gives the packets of each edit in turn, with those around it that a decoder needs marked to discard.
"""

from collections import deque
from collections.abc import Iterable, Iterator
from itertools import pairwise

import av
from av.stream import Stream

REORDERED = 16  # the most frames that can be decoded ahead of their turn


def is_edited(stream: Stream) -> bool:
    """Whether it has a cut in the middle, which leaves packets that are hidden or come out of order."""
    shown = ((order, entry.pos) for order, entry in enumerate(stream.index_entries) if not entry.is_discard)
    return any(b[0] != a[0] + 1 or b[1] < a[1] for a, b in pairwise(shown))


def as_edited(packets: Iterable[av.Packet]) -> Iterator[av.Packet]:
    """Of one video stream, and any others."""
    return _pictures_in_step(_without_cut_sound(packets))


def _without_cut_sound(packets: Iterable[av.Packet]) -> Iterator[av.Packet]:
    """What comes before a track's start stays, to prime its decoder."""
    has_sounded = set()
    for packet in packets:
        if packet.stream.type == "audio" and not packet.is_discard:
            has_sounded.add(packet.stream_index)
        if not (packet.is_discard and packet.stream_index in has_sounded):
            yield packet


def _pictures_in_step(packets: Iterator[av.Packet]) -> Iterator[av.Packet]:
    """FFmpeg lines an edit up by the first frame that is decoded. With B-frames, another is shown first."""
    ahead: deque[av.Packet] = deque()
    usual_lead, error, discarded_dts, is_new_edit = None, 0, None, True
    while (packet := ahead.popleft() if ahead else next(packets, None)) is not None:
        if packet.stream.type == "video" and packet.pts is not None and packet.dts is not None:
            is_new_edit = is_new_edit or (discarded_dts is not None and packet.dts <= discarded_dts)
            discarded_dts = packet.dts if packet.is_discard else None
            if is_new_edit and not packet.is_discard:
                lead = _first_shown(packet, ahead, packets) - packet.dts
                usual_lead = lead if usual_lead is None else usual_lead
                error, is_new_edit = lead - usual_lead, False
            packet.pts -= error
        yield packet


def _first_shown(first: av.Packet, ahead: deque[av.Packet], packets: Iterator[av.Packet]) -> int:
    """When the edit that `first` opens begins to show. What is read to find out is added to `ahead`."""
    edit, place = [first], 0
    while len(edit) <= REORDERED:
        if place == len(ahead):
            if (packet := next(packets, None)) is None:
                break
            ahead.append(packet)
        packet, place = ahead[place], place + 1
        if packet.stream is first.stream:
            if (packet.dts or 0) <= (edit[-1].dts or 0):
                break
            edit.append(packet)
    return min(packet.pts for packet in edit if packet.pts is not None and not packet.is_discard)
